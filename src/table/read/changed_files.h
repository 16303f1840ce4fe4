#pragma once

#include "table/read/plan.h"

namespace calve::table {

// Tasks that read the rows of one snapshot that another lacks, and the other way round. A row that
// a rewrite has moved is on both sides.
struct ChangedFiles {
  std::vector<ScanTask> removed;
  std::vector<ScanTask> added;
};

// A null snapshot is the empty table. `schema` is the one in which the tasks will be read.
ChangedFiles PlanChanges(const Table& table, const Fields& schema, const Snapshot* from,
                         const Snapshot* to);

}  // namespace calve::table
