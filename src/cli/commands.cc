#include "cli/commands.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "base/calendar.h"
#include "base/file.h"
#include "cli/progress.h"
#include "maintain/maintain.h"
#include "rows/append.h"
#include "rows/column_list.h"
#include "sql/session.h"
#include "table/reports.h"

namespace calve::cli {
namespace {

Table TableOf(const Arguments& arguments) {
  return ChoiceOf(arguments).OpenForReading(arguments.table, arguments.moved);
}

Scan ScanOf(const Arguments& arguments) {
  ScanOptions options{
      .limit = arguments.limit, .snapshot_id = arguments.snapshot, .ref = arguments.ref};
  if (arguments.filter) options.filter = ParseFilter(*arguments.filter);
  if (arguments.as_of) options.as_of_ms = ParseTime(*arguments.as_of);
  if (!arguments.select.empty()) options.columns.clear();
  for (const std::string& name : arguments.select) options.columns.emplace_back(Trim(name));
  options.only_appended = arguments.since.has_value();
  options.since_snapshot_id = arguments.since;
  options.case_sensitive = false;
  options.in_given_order = true;
  return {TableOf(arguments), options};
}

AppendOptions AppendOptionsOf(const Arguments& arguments) {
  AppendOptions options{.json = {.columns = ParseColumnList(arguments.columns),
                                 .evolve = arguments.evolve,
                                 .strict = arguments.strict,
                                 .rejects_path = arguments.rejects},
                        .write_key = WriteKeyOf(arguments),
                        .partition_column = arguments.partition_column,
                        .partition_by = arguments.partition_by,
                        .retries = arguments.retries};
  if (arguments.timeout_seconds)
    options.timeout_ms = std::llround(*arguments.timeout_seconds * 1000);
  return options;
}

AppendResult RunAppend(const Arguments& arguments, const CatalogChoice& choice) {
  if (arguments.files.empty() && isatty(STDIN_FILENO) != 0)
    Fail(kUsage, "name a file of JSON rows, or pipe them in");
  const AppendOptions options = AppendOptionsOf(arguments);
  const TableAddress address = choice.AddressOf(arguments.table);
  const JsonInput input =
      JsonInput::FromFiles(arguments.files.empty() ? Strings{"-"} : arguments.files);
  return AppendRows(*address.catalog, address.name, input, options);
}

}  // namespace

int64_t ParseTime(const std::string& text) {
  if (const auto moment = ParseMoment(text))
    return static_cast<int64_t>(FloorDivide<Int128>(moment->TotalNanos(), 1'000'000));
  if (const auto epoch_ms = ParseNumber<int64_t>(text)) return *epoch_ms;
  Fail(kUsage,
       "--as-of takes a time such as 2026-03-01T12:00:00Z, or milliseconds since 1970, not '{}'",
       text);
}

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

std::string WriteKeyOf(const Arguments& arguments) {
  // An unset shell variable must not quietly turn off the protection against replays.
  if (arguments.write_key == "") Fail(kUsage, "--write-key cannot be empty");
  return arguments.write_key.value_or("");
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
  const bool from_input = !arguments.statement && arguments.script_file.empty();
  if (from_input && isatty(STDIN_FILENO) != 0) Fail(kUsage, "give a statement, or -f FILE");
  const std::string script =
      arguments.statement ? *arguments.statement
                          : File::ForReading(from_input ? "-" : arguments.script_file).ReadRest();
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
