#include "api/requests.h"

#include <cmath>

#include "columns/arrow_types.h"
#include "input/column_list.h"
#include "input/parquet/add_files.h"
#include "inspect/inspect.h"
#include "maintain/maintain.h"

namespace calve::api {
namespace {

std::string CheckedWriteKey(const std::optional<std::string>& key) {
  // An unset variable must not quietly turn off the protection against double writes.
  if (key == "") Fail(kUsage, "a write key cannot be empty");
  return key.value_or("");
}

std::string AdviceFor(const Table& table) {
  try {
    return maintain::MaintenanceAdvice(table);
  } catch (const Error& error) {
    if (error.kind() == kInterrupted) throw;
    table.runtime->Warn(Format("it is unknown whether the table is healthy: {}", error.what()));
    return "";
  }
}

}  // namespace

input::AppendOptions OptionsOf(const AppendSettings& settings) {
  input::AppendOptions options{.json = {.columns = input::ParseColumnList(settings.columns),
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

table::ScanOptions OptionsOf(const ScanSettings& settings) {
  table::ScanOptions options{.in_given_order = true,
                             .case_sensitive = false,
                             .limit = settings.limit,
                             .snapshot_id = settings.snapshot,
                             .as_of_ms = settings.as_of_ms,
                             .ref = settings.ref,
                             .only_appended = settings.since.has_value(),
                             .since_snapshot_id = settings.since};
  if (settings.filter) options.filter = expr::ParseFilter(*settings.filter);
  if (!settings.select.empty()) options.columns = settings.select;
  return options;
}

input::AppendResult AppendText(Catalog& catalog, const TableName& name, std::string_view json,
                               const AppendSettings& settings) {
  input::JsonInput input;
  input.AddView(json);
  return input::AppendRows(catalog, name, input, OptionsOf(settings));
}

TypedRows DeleteRows(const catalog::TableAddress& table, const std::string& filter,
                     const std::string& branch, const std::optional<std::string>& write_key) {
  const auto& [catalog, name] = table;
  const table::SnapshotOptions options{.write_key = CheckedWriteKey(write_key), .branch = branch};
  const table::CommitResult result = table::CommitChange(
      *catalog, name, table::PlanDelete(*catalog, name, expr::ParseFilter(filter), false, branch),
      options);
  RowsBuilder rows{{"Rows Deleted", TypeId::kLong}};
  rows.Add({result.counts.deleted});
  return rows.Finish();
}

TypedRows AddFiles(const catalog::TableAddress& table, const std::string& location,
                   std::optional<int> format_version, const std::optional<std::string>& write_key) {
  const table::CommitResult result =
      input::AddFolder(*table.catalog, table.name, location, format_version,
                       {.snapshot = {.write_key = CheckedWriteKey(write_key)}});
  if (result.already_committed)
    table.catalog->environment().runtime->Warn(
        "the table has this write key, so no file was added");
  RowsBuilder rows{{"Files Added", TypeId::kLong},
                   {"Rows Added", TypeId::kLong},
                   {"Bytes Added", TypeId::kLong}};
  rows.Add({result.files, result.rows, result.bytes});
  return rows.Finish();
}

TypedRows ListWithDetails(Catalog& catalog, const Namespace& root) {
  return inspect::ListCatalogInDetail(catalog, root, AdviceFor);
}

TypedRows DescribeWithAdvice(const Table& table) {
  return inspect::DescribeTable(table, AdviceFor(table));
}

RowStream LastRowsOf(std::string_view script, sql::SqlOptions options) {
  // The rows must go before their session.
  struct Result {
    explicit Result(sql::SqlOptions options) : session(std::move(options)) {}

    sql::Session session;
    TypedRows rows{.next = columns::StreamOf({})};
  };
  const auto result = std::make_shared<Result>(std::move(options));
  TypedRows last = result->session.Run(script, [&](const TypedRows& rows) {
    columns::SavedBatches saved(INT64_MAX);
    saved.AddAll(rows.next);
    result->rows = {rows.columns, saved.Read()};
  });
  if (!last.columns.empty()) result->rows = std::move(last);
  return {columns::ToArrowSchema(result->rows.columns), [result] { return result->rows.next(); }};
}

}  // namespace calve::api
