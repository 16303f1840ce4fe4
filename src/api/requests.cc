#include "api/requests.h"

#include <cmath>

#include "data/arrow_types.h"
#include "maintain/maintain.h"
#include "rows/column_list.h"
#include "table/reports.h"

namespace calve {
namespace {

std::string CheckedWriteKey(const std::optional<std::string>& key) {
  // An unset variable must not quietly turn off the protection against replays.
  if (key == "") Fail(kUsage, "a write key cannot be empty");
  return key.value_or("");
}

}  // namespace

AppendOptions OptionsOf(const AppendSettings& settings) {
  AppendOptions options{.json = {.columns = ParseColumnList(settings.columns),
                                 .evolve = settings.evolve,
                                 .strict = settings.strict,
                                 .rejects = settings.rejects},
                        .write_key = CheckedWriteKey(settings.write_key),
                        .partition_column = settings.partition_column,
                        .partition_by = settings.partition_by,
                        .retries = settings.retries};
  if (const auto seconds = settings.timeout_seconds) {
    if (!std::isgreater(*seconds, 0) || *seconds > 1e9)
      Fail(kUsage, "the timeout must be a positive number of seconds");
    options.timeout_ms = std::llround(*seconds * 1000);
  }
  return options;
}

ScanOptions OptionsOf(const ScanSettings& settings) {
  ScanOptions options{.in_given_order = true,
                      .case_sensitive = false,
                      .limit = settings.limit,
                      .snapshot_id = settings.snapshot,
                      .as_of_ms = settings.as_of_ms,
                      .ref = settings.ref,
                      .only_appended = settings.since.has_value(),
                      .since_snapshot_id = settings.since};
  if (settings.filter) options.filter = ParseFilter(*settings.filter);
  if (!settings.select.empty()) options.columns = settings.select;
  return options;
}

AppendResult AppendText(Catalog& catalog, const TableName& name, std::string_view json,
                        const AppendSettings& settings) {
  JsonInput input;
  input.AddView(json);
  return AppendRows(catalog, name, input, OptionsOf(settings));
}

TypedRows DeleteRows(const TableAddress& table, const std::string& filter,
                     const std::string& branch, const std::optional<std::string>& write_key) {
  const auto& [catalog, name] = table;
  const CommitOptions options{
      .snapshot = {.write_key = CheckedWriteKey(write_key), .branch = branch}};
  const CommitResult result = CommitChange(
      *catalog, name, PlanDelete(*catalog, name, ParseFilter(filter), false, branch), options);
  return RowsOf(ColumnsOf({{"Rows Deleted", TypeId::kLong}}), {{result.counts.deleted}});
}

TypedRows DescribeWithAdvice(const Table& table) {
  std::string advice;
  try {
    advice = MaintenanceAdvice(table);
  } catch (const Error& error) {
    if (error.kind() == kInterrupted) throw;
    table.runtime->Warn(Format("it is unknown whether the table is healthy: {}", error.what()));
  }
  return DescribeTable(table, advice);
}

RowStream LastRowsOf(std::string_view script, const SqlOptions& options) {
  Fields columns;
  Batches batches;
  RunSql(script, options, [&](const TypedRows& rows) {
    columns = rows.columns;
    batches.clear();
    while (std::optional<Batch> batch = rows.next()) batches.push_back(std::move(*batch));
  });
  return {.schema = ToArrowSchema(columns), .next = StreamOf(std::move(batches))};
}

}  // namespace calve
