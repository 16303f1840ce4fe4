#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/bytes.h"
#include "table/read/plan.h"

namespace calve::table {

struct ScanOptions {
  Filter filter;
  // Dotted names, or "*".
  Strings columns = {"*"};
  bool in_given_order = false;  // Else in the table's, as PyIceberg has them.
  bool case_sensitive = true;
  std::optional<int64_t> limit;
  // At most one of these. A branch is read with the current schema, the others with their own.
  std::optional<int64_t> snapshot_id;
  std::optional<int64_t> as_of_ms;
  std::optional<std::string> ref;
  // Only the rows that were appended up to that snapshot, in the current schema: all of them, or
  // those that came after one of its ancestors, or with it.
  bool only_appended = false;
  std::optional<int64_t> since_snapshot_id;
  bool includes_since = false;
};

// The one that the options choose; nullptr if the table is empty.
const Snapshot* ChooseSnapshot(const TableMetadata& table, const ScanOptions& options);

// How far reading runs ahead of a consumer that streams.
constexpr int64_t kReadAheadBytes = 96 * kMiB;

// A read of one snapshot. The streams that it gives do not depend on it.
class Scan {
 public:
  Scan(Table table, const ScanOptions& options);

  const Table& table() const { return table_; }
  // nullptr if the table is empty.
  const Snapshot* snapshot() const { return snapshot_; }
  const Schema& schema() const { return *schema_; }
  const Fields& columns() const { return columns_; }
  const Expr& filter() const { return filter_; }

  TaskStream Plan() const;
  RowStream Read(int64_t read_ahead_bytes = kReadAheadBytes) const;
  int64_t Count() const;

 private:
  Table table_;
  const Snapshot* snapshot_ = nullptr;
  const Schema* schema_ = nullptr;
  Fields columns_;
  Expr filter_;
  std::optional<int64_t> limit_;
  std::optional<std::vector<const Snapshot*>> appends_;
};

// The rows of these tasks, in order, read on all cores. `schema` is the one that the scan sees.
RowStream ReadTasks(const Table& table, const Fields& schema, const Fields& columns,
                    TaskStream tasks, int64_t read_ahead_bytes = kReadAheadBytes);

}  // namespace calve::table
