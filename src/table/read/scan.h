#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "table/read/task_reader.h"

// Reading a table. A Scan chooses a snapshot, columns and a filter. Planning walks the snapshot's
// manifests and gives a ScanTask for each data file that may have matching rows: the file, its
// delete files, and the residual, which is the part of the filter that must be checked on each row.
// ReadTasks turns tasks into Arrow batches. Both stages stream, in order, on several threads.
//
// Most callers need only Scan. plan.h plans a snapshot, manifest_planner.h prunes one manifest and
// matches deletes to data files, manifests.h reads and checks manifests and their lists, and
// task_reader.h reads tasks. extremes.h finds a column's highest or lowest values, and reachable.h
// lists the files that snapshots refer to, for maintenance.
//
// To add a kind of scan, write a function in plan.h that gives a TaskStream; call it in Scan::Plan.
namespace calve::table {

struct ScanOptions {
  Filter filter;
  // Dotted names, or "*".
  Strings columns = {"*"};
  bool in_given_order = false;  // If false, columns come in schema order, as in PyIceberg.
  bool case_sensitive = true;
  std::optional<int64_t> limit;
  // At most one of these three may be set. A branch is read with the current schema; a snapshot id,
  // a time or a tag with the schema of its snapshot.
  std::optional<int64_t> snapshot_id;
  std::optional<int64_t> as_of_ms;
  std::optional<std::string> ref;
  // An incremental scan reads, in the current schema, only the rows that appends added up to the
  // chosen snapshot. It starts after `since_snapshot_id` if set, or at it with `includes_since`.
  bool only_appended = false;
  std::optional<int64_t> since_snapshot_id;
  bool includes_since = false;
};

// Returns the snapshot that the options choose, or nullptr if the table is empty.
const Snapshot* ChooseSnapshot(const TableMetadata& table, const ScanOptions& options);

// A read of one snapshot. The streams that it returns may outlive it.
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

}  // namespace calve::table
