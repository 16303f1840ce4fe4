#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "calve/error.h"

// Arrow's C stream interface. The library that consumes the rows supplies its definition.
struct ArrowArrayStream;

namespace calve {

// A stream of rows for one consumer, who may move it out. It may outlive its Client. A failure
// while reading is reported as the stream's own error, with calve's message.
using Rows = std::shared_ptr<ArrowArrayStream>;

// The flags of `calve append`.
struct AppendSettings {
  // If the table already has a write with this key, the append adds nothing.
  std::optional<std::string> write_key;
  // Types for a new table, as in "ts timestamptz, value double". The others are inferred.
  std::string columns;
  // The partitioning of a new table. An existing table keeps its own.
  std::string partition_column;
  std::string partition_by;  // hour, day, month, year or identity. If empty, day.
  // Adds unknown fields as columns instead of ignoring them.
  bool evolve = false;
  // Refuses the batch at the first value that does not parse.
  bool strict = false;
  // Where to keep the whole of each row that loses a value or a field: a file's path, "none" for
  // nowhere, or empty for the table NAME_rejects.
  std::string rejects;
  // The time limit of each attempt.
  std::optional<double> timeout_seconds;
  // How many more attempts to make after a retryable failure.
  int retries = 0;
};

// The flags of `calve scan`. Column names ignore case.
struct ScanSettings {
  // Selects the rows to read, as in "total > 100 AND city = 'Oslo'".
  std::optional<std::string> filter;
  // The columns to read, in this order. If empty, all are read.
  std::vector<std::string> select;
  std::optional<int64_t> limit;
  // Set at most one of these three. Without any, the current snapshot is read.
  std::optional<int64_t> snapshot;
  std::optional<int64_t> as_of_ms;  // Milliseconds since 1970.
  std::optional<std::string> ref;   // A tag or branch.
  // Reads only the rows that were appended after this snapshot.
  std::optional<int64_t> since;
};

struct Appended {
  // The snapshot that holds the rows. Absent if there were none.
  std::optional<int64_t> snapshot;
  int64_t rows_written = 0;
  // Whether the table already had the write key, so that nothing was added.
  bool already_committed = false;
  // The number of values that became null, and the names of the fields that have no column.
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

  // Runs queries and EXPORT TO PARQUET statements in order, and returns the last result, which is
  // held in memory. `source` is the database that runs the queries; if empty, an embedded DuckDB.
  Rows Sql(std::string_view script, const std::string& source = "") const;

  // Appends an object, an array of objects or JSON Lines as one snapshot. Creates a missing table.
  Appended Append(const std::string& table, std::string_view json,
                  const AppendSettings& settings = {}) const;

  // Reads rows as the consumer asks for them, in bounded memory.
  Rows Scan(const std::string& table, const ScanSettings& settings = {}) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace calve
