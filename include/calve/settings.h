#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace calve {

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
  // If set, each row that loses a value or a field is added to this file.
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

}  // namespace calve
