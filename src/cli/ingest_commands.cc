#include "cli/commands.h"
#include "cli/text_formats.h"
#include "ingest/letter_desk.h"
#include "ingest/service.h"

namespace calve::cli {
namespace {

ingest::IngestConfig ConfigOf(const Arguments& arguments) {
  return ingest::IngestConfig::Load(arguments.config_file, ChoiceOf(arguments));
}

}  // namespace

void Ingest(const Arguments& arguments) { ingest::Serve(ConfigOf(arguments), Log); }

void ListDeadLetters(const Arguments& arguments) {
  Print(ingest::ListLetters(ConfigOf(arguments), arguments.letter), arguments.output);
}

void ShowDeadLetters(const Arguments& arguments) {
  Print(ingest::ShowLetters(ConfigOf(arguments), arguments.letter),
        {.format = arguments.output.format.empty() ? "jsonl" : arguments.output.format});
}

void ReplayDeadLetters(const Arguments& arguments) {
  ingest::ReplayLetters(ConfigOf(arguments), arguments.letter,
                        [&](const TypedRows& rows) { Print(rows, arguments.output); });
}

void DropDeadLetters(const Arguments& arguments) {
  if (arguments.letter.empty() != arguments.all_letters)
    Fail(kUsage, "give either the ID of a dead letter, or --all");
  ingest::DropLetters(ConfigOf(arguments), arguments.letter);
}

}  // namespace calve::cli
