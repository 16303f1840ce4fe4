#pragma once

#include "files/data_writer.h"
#include "files/positions.h"
#include "table/commit/change.h"
#include "table/read/plan.h"

namespace calve::table {

// Finds, removes and adds rows of one version of a table, in any number of rounds, and makes one
// Change of them. Each round sees the earlier ones. Added rows go to files at once and removed rows
// are bitmaps, so the edits need not fit in memory.
//
// A row's *address* is a number that tells its file and position. Rows are passed with exactly the
// Arrow types of their columns.
class RowEditor {
 public:
  // The first edits main. The second edits these files alone.
  RowEditor(const Table& table, files::DataWriterOptions options);
  RowEditor(Table table, std::vector<ScanTask> tasks);

  const Table& table() const { return table_; }
  // How many rows the files hold, deleted ones included.
  int64_t StoredRows() const;

  // Reads the rows that are left, with their addresses as a last column.
  BatchStream Read(Fields columns, const Expr& filter = {}) const;

  struct Found {
    // For each key, its row in `values`. Row 0 has only nulls, and stands for none.
    std::vector<int32_t> rows;
    Batch values;
    // For each key, a number that only equal keys share. These count from 0.
    std::vector<uint32_t> numbers;
    // For each later row of `values`, the number of its key, and its address.
    std::vector<std::pair<uint32_t, int64_t>> matches;
  };
  enum Matching { kOneRowEach, kAllRows };
  // Finds rows for each of the keys, and returns their `wanted` columns. The key may be any
  // columns, and need not be unique. If the values would take too much memory, this returns
  // nullopt; see InChunks.
  std::optional<Found> FindByKey(const Fields& key, const Batch& keys, const Fields& wanted,
                                 Matching matching) const;
  // Finds one row for each of the keys, and removes those rows unless it returns nullopt.
  std::optional<Found> RemoveByKey(const Fields& key, const Batch& keys, const Fields& wanted);
  void Remove(int64_t address);
  void Remove(size_t task, const files::Positions& positions) { removed_[task] |= positions; }
  void RemoveAll();
  // Returns an editor that has just the rows which this one has removed.
  RowEditor RemovedRows() const;

  // Writes the rows to new files. `columns` are some of the table's, and perhaps its row id.
  void Add(const Fields& columns, const BatchStream& given);

  // Sets the change's files, and counts the rows that it inserts and deletes.
  // With `rewrites_sparse`, a small file that has lost most of its rows is rewritten even in a
  // table that merges on read. That is cheaper than reading and writing its deletes in each later
  // change.
  void ApplyTo(Change& change, bool rewrites_sparse = false) const;

 private:
  using Narrow = std::function<void(files::ReadRequest&)>;

  BatchStream Read(Fields columns, const Expr& filter, const Narrow& narrow) const;
  bool IsGone(size_t task) const;

  Table table_;
  files::DataWriterOptions options_;
  std::vector<ScanTask> tasks_;
  std::vector<files::Positions> removed_;  // For each task.
  DataFiles added_;                        // They are the last of the tasks.
};

// Returns these rows of each column.
Batch RowsAt(std::span<const Column> columns, std::span<const int32_t> rows);

// Passes the rows to `take` in batches of about 64 MiB. If it returns false for a batch, it gets
// the two halves instead.
void InChunks(const BatchStream& rows, const std::function<bool(const Batch&)>& take);

}  // namespace calve::table
