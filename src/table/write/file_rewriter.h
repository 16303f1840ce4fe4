#pragma once

#include "base/threads/threads.h"
#include "table/read/plan.h"

namespace calve::table {

// Reads and rewrites the data files of one version of a table. Threads may share one: their
// rewrites take turns as far as memory needs that.
class FileRewriter {
 public:
  explicit FileRewriter(const Table& table);

  // Calls `work` with 0 to count - 1, on as many threads as suit the table's store.
  void ForEach(size_t count, const std::function<void(size_t)>& work) const;

  // The positions of the task's live rows that its residual is true of, and that `choose` then
  // leaves in the mask. It is shown `columns`.
  files::Positions Find(const ScanTask& task, const Fields& columns = {},
                        const std::function<void(const Batch&, Mask&)>& choose = nullptr);
  files::Positions PositionDeletesOf(const ScanTask& task);

  // New files with the live rows of tasks from one partition, in that partition and in the table's
  // sort order. Rows keep their lineage. With one task, its rows at `skipped` are left out.
  DataFiles Rewrite(std::vector<ScanTask> tasks, const files::Positions* skipped = nullptr);

 private:
  Table table_;
  files::ReadContext context_;
  files::DeleteLoader deletes_;
  Budget memory_;
};

// The current columns and, from format version 3 on, the two of row lineage.
Fields ColumnsWithLineage(const TableMetadata& table);

}  // namespace calve::table
