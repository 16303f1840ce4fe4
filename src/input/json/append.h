#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "input/json/json_source.h"
#include "table/commit/checkpoint.h"
#include "table/write/latest_rows.h"

namespace calve::input {

struct AppendOptions {
  JsonOptions json;
  // If it has columns, the rows replace those with their keys.
  table::KeyOptions key;
  std::string write_key;
  // The write key of the rejects, if that is another.
  std::string rejects_key;
  std::optional<table::Progress> progress;
  table::Checkpoint checkpoint;
  // These two only apply to a new table.
  std::string partition_column;
  std::string partition_by;  // hour, day, month, year or identity. If empty, day.
  Provenance provenance;
  // The time limit of each attempt.
  std::optional<int64_t> timeout_ms;
  // How many more attempts are made after a retryable failure.
  int retries = 0;
};

struct AppendResult {
  std::string table;
  // Absent if there were no rows.
  std::optional<table::CommitResult> commit;
  int64_t parse_failures = 0;
  Strings ignored_fields;
  // The rows that lost a value or a field, whether or not they were kept.
  int64_t rejected_rows = 0;
};

// Appends the rows as one snapshot, and creates the table if it is missing.
AppendResult AppendRows(Catalog& catalog, const TableName& name, const JsonInput& input,
                        const AppendOptions& options);

// Converts the rows without writing them, and fails as kInvalid if an append would refuse them.
// `table` is nullptr if the append would create it.
void CheckRows(const TableMetadata* table, const JsonInput& input, const AppendOptions& options);

// Returns the result as a JSON object. Its member names are part of calve's public interface.
std::string ResultJson(const AppendResult& result);

// The "_metadata" of a reply, which is present whether the call succeeded or failed.
struct CallMetadata {
  std::string function_id;
  int64_t started_ms = 0;
  int64_t duration_ms = 0;
};

// These return {"result": …, "_metadata": …}, or for an Error {"error": …, "_metadata": …}.
// `results` has each table's ResultJson. "result" is the first; with more, "results" has all.
std::string ReplyJson(const Strings& results, const CallMetadata& call);
std::string ReplyJson(const Error& error, const CallMetadata& call);

}  // namespace calve::input
