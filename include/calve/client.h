#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "calve/error.h"

// Arrow's C stream interface. Whichever library takes the rows defines it.
struct ArrowArrayStream;

namespace calve {

// Rows for one consumer, who may move the stream out. They do not depend on their Client.
// A failure while reading is the stream's own error, with calve's message.
using Rows = std::shared_ptr<ArrowArrayStream>;

// The flags of `calve append`.
struct AppendSettings {
  // A write with a key that the table holds adds nothing.
  std::optional<std::string> write_key;
  // Types for a new table, as in "ts timestamptz, value double". The others are inferred.
  std::string columns;
  // These two only apply to a new table.
  std::string partition_column;
  std::string partition_by;  // hour, day, month, year or identity. If empty, day.
  // Adds unknown fields as columns instead of ignoring them.
  bool evolve = false;
  // Refuses the batch at the first value that does not parse.
  bool strict = false;
  // Where each row that loses a value or a field is kept whole: in this file, nowhere if "none", or
  // if empty in the table NAME_rejects.
  std::string rejects;
  // Of one attempt.
  std::optional<double> timeout_seconds;
  // Further attempts after a failure that is worth retrying.
  int retries = 0;
};

// The flags of `calve scan`. Column names ignore case.
struct ScanSettings {
  // As in "total > 100 AND city = 'Oslo'".
  std::optional<std::string> filter;
  // The columns, in this order. If empty, all.
  std::vector<std::string> select;
  std::optional<int64_t> limit;
  // At most one of these three. Without any, the current snapshot is read.
  std::optional<int64_t> snapshot;
  std::optional<int64_t> as_of_ms;  // Since 1970.
  std::optional<std::string> ref;   // A tag or branch.
  // Only the rows that were appended after this snapshot.
  std::optional<int64_t> since;
};

struct Appended {
  // The snapshot that holds the rows. Absent if there were none.
  std::optional<int64_t> snapshot;
  int64_t rows_written = 0;
  // The table held the write key, so nothing was added.
  bool already_committed = false;
  // The values that became null, and the fields that have no column.
  int64_t parse_failures = 0;
  std::vector<std::string> ignored_fields;
};

// The tables of one catalog, named "namespace.table". Threads may share a Client.
// Failures are thrown as Error, and warnings go to stderr.
class [[gnu::visibility("default")]] Client {
 public:
  // `catalog` is a directory, a URI or a name from .pyiceberg.yaml, as for --catalog.
  // `properties` are those of the catalog and its storage, as for --set.
  explicit Client(const std::string& catalog,
                  const std::map<std::string, std::string>& properties = {});

  // Runs queries and EXPORT TO PARQUET statements in order, and gives the rows of the last, from
  // memory. `source` is the database that runs the queries; if empty, an embedded DuckDB.
  Rows Sql(std::string_view script, const std::string& source = "") const;

  // Appends an object, an array of objects or JSON Lines as one snapshot. Creates a missing table.
  Appended Append(const std::string& table, std::string_view json,
                  const AppendSettings& settings = {}) const;

  // Reads as the rows are asked for, in bounded memory.
  Rows Scan(const std::string& table, const ScanSettings& settings = {}) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace calve
