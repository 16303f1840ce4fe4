#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "input/json/json_source.h"
#include "table/write/write.h"

namespace calve::input {

struct AppendOptions {
  JsonOptions json;
  std::string write_key;
  std::optional<table::Progress> progress;
  // These two only apply to a new table.
  std::string partition_column;
  std::string partition_by;  // hour, day, month, year or identity. If empty, day.
  Provenance provenance;
  // Of one attempt.
  std::optional<int64_t> timeout_ms;
  // Further attempts after a failure that is worth retrying.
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

// Fails as kInvalid if an append would for these rows' own fault. `table` is nullptr if it is new.
void CheckRows(const TableMetadata* table, const JsonInput& input, const AppendOptions& options);

// The object that callers are promised, as JSON text.
std::string ResultJson(const AppendResult& result);

// What is said of one call, whatever its outcome.
struct CallMetadata {
  std::string function_id;
  int64_t started_ms = 0;
  int64_t duration_ms = 0;
};

// {"result": …, "_metadata": …} and {"error": …, "_metadata": …}.
std::string ReplyJson(const AppendResult& result, const CallMetadata& call);
// For rows that went to one table or more: each ResultJson is under "results" if there are several.
std::string ReplyJson(const Strings& results, const CallMetadata& call);
std::string ReplyJson(const Error& error, const CallMetadata& call);

}  // namespace calve::input
