#pragma once

#include "files/data_writer.h"
#include "table/commit/change.h"
#include "table/write/row_delta.h"

namespace calve::table {

class KeyedRows;

struct UpsertOptions {
  // The names of the key columns. If empty, the table's identifier fields are the key.
  Strings keys;
  bool updates = true;
  bool inserts = true;
};

// Replaces the rows that have the new rows' keys, and inserts the other new rows. Both sides are
// sorted by key and merged, so neither has to fit in memory.
class Upsert {
 public:
  // `open` returns the new rows. It is not called again once they have been read.
  Upsert(UpsertOptions options, bool case_sensitive, std::function<RowStream()> open);
  ~Upsert();

  // Adds the upsert's files to a change that has only its definition so far. `layout` is the staged
  // table, with the sort order that new files get as its default.
  void Plan(const TableMetadata& layout, std::string_view branch,
            const files::DataWriterOptions& files, Change& change);

 private:
  struct Work;

  std::vector<ScanTask> TasksOf(const Strings& paths);

  UpsertOptions options_;
  bool case_sensitive_;
  std::function<RowStream()> open_;
  std::unique_ptr<KeyedRows> source_;
  Fields columns_;  // The table's columns when `source_` was made.
  RowDelta delta_;
  std::unique_ptr<Work> work_;
};

}  // namespace calve::table
