#pragma once

#include <functional>
#include <optional>

#include "catalog/catalog.h"
#include "expr/expression.h"
#include "files/deletes.h"

namespace calve::table {

// One data file to read, with the delete files that apply to it.
struct ScanTask {
  DataFile file;
  int64_t sequence_number = 0;
  files::DeleteFiles deletes;
  // The part of the filter that the file's partition and statistics do not decide.
  Expr residual;
  // If set, edits the file's read request to skip more rows. It is not sent to other processes.
  std::function<void(const DataFile&, files::ReadRequest&)> narrow;
};

// Two tasks have the same identity if they give the same rows, with the same lineage.
std::string IdentityOf(const ScanTask& task);

// Gives the next task, or nothing after the last.
using TaskStream = std::function<std::optional<ScanTask>()>;
TaskStream StreamOf(std::vector<ScanTask> tasks);

// Plans the snapshot's files that may hold matching rows, in manifest order. The manifests are read
// on all cores, a little ahead of the consumer.
TaskStream PlanFiles(const Table& table, const Snapshot& snapshot, const Expr& filter);
// Plans as PlanFiles does, unless the table's catalog requires that it plan scans itself.
TaskStream PlanScan(const Table& table, const Snapshot& snapshot, const Expr& filter);
// Returns the snapshot's rows without reading a manifest, if it has no deletes. Some writers get
// counts wrong, so its manifest list and its summary must agree.
std::optional<int64_t> ListedRows(const Table& table, const Snapshot& snapshot);
// Plans the files that the appends among these snapshots added. No deletes are applied to them.
TaskStream PlanAppends(const Table& table, const std::vector<const Snapshot*>& snapshots,
                       const Expr& filter);

}  // namespace calve::table
