#pragma once

#include "files/data_writer.h"
#include "table/commit/change.h"
#include "table/write/row_delta.h"

namespace calve::table {

class KeyedRows;

struct UpsertOptions {
  // If empty, the table's identifier columns.
  Strings keys;
  bool updates = true;
  bool inserts = true;
};

// Puts rows in the place of those with their keys. Both sides are sorted by key and merged, so
// neither has to fit in memory.
class Upsert {
 public:
  // `open` gives the rows, and is called once.
  Upsert(UpsertOptions options, bool case_sensitive, std::function<RowStream()> open);
  ~Upsert();

  // Adds its files to a change that has only its definition so far. `layout` is the staged table
  // with the order that new files get.
  void Plan(const TableMetadata& layout, std::string_view branch,
            const files::DataWriterOptions& files, Change& change);

 private:
  struct Work;

  std::vector<ScanTask> TasksOf(const Strings& paths);

  UpsertOptions options_;
  bool case_sensitive_;
  std::function<RowStream()> open_;
  std::unique_ptr<KeyedRows> source_;
  Fields columns_;  // The table's, when the source was made.
  RowDelta delta_;
  std::unique_ptr<Work> work_;
};

}  // namespace calve::table
