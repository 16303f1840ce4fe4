#include "cli/commands.h"

#include <unistd.h>

#include "api/requests.h"
#include "base/file.h"
#include "base/text_file.h"
#include "cli/progress.h"
#include "maintain/maintain.h"
#include "table/reports.h"

namespace calve::cli {
namespace {

Table TableOf(const Arguments& arguments) {
  return ChoiceOf(arguments).OpenForReading(arguments.table, arguments.moved);
}

Scan ScanOf(const Arguments& arguments) {
  const ScanOptions options = OptionsOf(arguments.scan);
  return {TableOf(arguments), options};
}

AppendResult RunAppend(const Arguments& arguments, const CatalogChoice& choice) {
  if (arguments.files.empty() && isatty(STDIN_FILENO) != 0)
    Fail(kUsage, "name a file of JSON rows, or pipe them in");
  const AppendOptions options = OptionsOf(arguments.append);
  const TableAddress address = choice.AddressOf(arguments.table);
  const JsonInput input =
      JsonInput::FromFiles(arguments.files.empty() ? Strings{"-"} : arguments.files);
  return AppendRows(*address.catalog, address.name, input, options);
}

}  // namespace

Properties ParsePairs(const Strings& pairs, std::string_view complaint) {
  Properties parsed;
  for (const std::string& pair : pairs) {
    const size_t equals = pair.find('=');
    if (equals == std::string::npos || equals == 0) Fail(kUsage, "{}", complaint);
    parsed[pair.substr(0, equals)] = pair.substr(equals + 1);
  }
  return parsed;
}

CatalogChoice ChoiceOf(const Arguments& arguments) {
  return {.catalog = arguments.catalog,
          .properties = ParsePairs(arguments.settings, "--set takes KEY=VALUE"),
          .environment = SystemEnvironment()};
}

TableAddress AddressOf(const Arguments& arguments) {
  return ChoiceOf(arguments).AddressOf(arguments.table);
}

void Append(const Arguments& arguments) {
  const CatalogChoice choice = ChoiceOf(arguments);
  Runtime& runtime = *choice.environment.runtime;
  const int64_t start = runtime.SteadyMs();
  const auto reply = [&, now = runtime.NowMs()](const auto& outcome) {
    const Call call{.function_id = arguments.function_id,
                    .started_ms = now,
                    .duration_ms = runtime.SteadyMs() - start};
    File::ForWriting("-").Write(ReplyJson(outcome, call) + "\n");
  };
  std::optional<AppendResult> result;
  try {
    result = RunAppend(arguments, choice);
  } catch (const Error& error) {
    reply(error);
    throw;
  }
  reply(*result);
}

void ReplyToAppend(const Arguments& arguments, const Error& error) {
  const Call call{.function_id = arguments.function_id, .started_ms = SystemRuntime().NowMs()};
  File::ForWriting("-").Write(ReplyJson(error, call) + "\n");
}

void Sql(const Arguments& arguments) {
  constexpr int kMostScriptMiB = 64;
  const bool from_input = !arguments.statement && arguments.script_file.empty();
  if (from_input && isatty(STDIN_FILENO) != 0) Fail(kUsage, "give a statement, or -f FILE");
  const std::string script =
      arguments.statement ? *arguments.statement
                          : ReadTextFile(from_input ? "-" : arguments.script_file, kMostScriptMiB);
  ProgressLine progress;
  const SqlOptions options{
      .source = arguments.source,
      .catalog = ChoiceOf(arguments),
      .progress = [&](int64_t rows, std::optional<double> done) { progress.Update(rows, done); }};
  RunSql(script, options, [&](const TypedRows& rows) {
    progress.Clear();
    Print(rows, arguments.output);
  });
}

void ScanTable(const Arguments& arguments) {
  const Scan scan = ScanOf(arguments);
  Print({.columns = scan.columns(), .next = scan.Read().next}, arguments.output);
}

void List(const Arguments& arguments) {
  const Namespace root = arguments.table.empty() ? Namespace{} : ParseNamespace(arguments.table);
  Print(ListCatalog(*ChoiceOf(arguments).Open(), root), arguments.output);
}

void Describe(const Arguments& arguments) {
  const Table table = TableOf(arguments);
  std::string advice;
  try {
    advice = MaintenanceAdvice(table);
  } catch (const Error& error) {
    if (error.kind() == kInterrupted) throw;
    table.runtime->Warn(Format("it is unknown whether the table is healthy: {}", error.what()));
  }
  Print(DescribeTable(table, advice), arguments.output);
}

void History(const Arguments& arguments) {
  Print(ListSnapshots(TableOf(arguments)), arguments.output);
}

void Files(const Arguments& arguments) { Print(ListFiles(ScanOf(arguments)), arguments.output); }

}  // namespace calve::cli
