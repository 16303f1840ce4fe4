#pragma once

#include <functional>
#include <optional>

#include "catalog/catalog.h"
#include "expr/expression.h"
#include "files/deletes.h"

namespace calve::table {

// All that reading one data file takes.
struct ScanTask {
  DataFile file;
  int64_t sequence_number = 0;
  files::DeleteFiles deletes;
  // What the file's partition and statistics leave of the filter.
  Expr residual;
  // May leave out more rows. It does not travel to other processes.
  std::function<void(const DataFile&, files::ReadRequest&)> narrow;
};

// Gives the next task, or nothing after the last.
using TaskStream = std::function<std::optional<ScanTask>()>;
TaskStream StreamOf(std::vector<ScanTask> tasks);

// The files of a snapshot that may hold matching rows, in the order of its manifests. These are
// read on all cores, a little ahead of the consumer.
TaskStream PlanFiles(const Table& table, const Snapshot& snapshot, const Expr& filter);
// The same for a reader, who must leave that to the catalog if it plans scans.
TaskStream PlanScan(const Table& table, const Snapshot& snapshot, const Expr& filter);
// The same for the files that these snapshots appended, with no later delete applied.
TaskStream PlanAppends(const Table& table, const std::vector<const Snapshot*>& snapshots,
                       const Expr& filter);

}  // namespace calve::table
