#pragma once

#include "base/threads/threads.h"
#include "table/read/plan.h"

namespace calve::table {

// Reads and rewrites the data files of one version of a table. Threads may share one; a rewrite
// waits while the others have used up the memory budget.
class FileRewriter {
 public:
  explicit FileRewriter(const Table& table);

  // Calls `work` with 0 to count - 1, on as many threads as suit the table's store.
  void ForEach(size_t count, const std::function<void(size_t)>& work) const;

  // Returns the positions of the task's live rows that match its residual. If `choose` is set, it
  // gets each batch of `columns`, and clears the mask for rows to leave out.
  files::Positions Find(const ScanTask& task, const Fields& columns = {},
                        const std::function<void(const Batch&, Mask&)>& choose = nullptr);
  files::DeleteLoader& deletes() { return deletes_; }

  // Writes the live rows of tasks from one partition to new files of that partition, in the table's
  // sort order. Rows keep their lineage. With a single task, its rows at `skipped` are left out.
  DataFiles Rewrite(std::vector<ScanTask> tasks, const files::Positions* skipped = nullptr);

 private:
  Table table_;
  files::ReadContext context_;
  files::DeleteLoader deletes_;
  Budget memory_;
};

// Returns the current columns and, from format version 3 on, the two row lineage columns.
Fields ColumnsWithLineage(const TableMetadata& table);

}  // namespace calve::table
