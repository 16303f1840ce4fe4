#pragma once

#include "files/data_writer.h"
#include "files/positions.h"
#include "table/write/keyed_rows.h"
#include "table/write/row_delta.h"

namespace calve::table {

struct UpsertOptions {
  // The names of the key columns. If empty, the table's identifier fields are the key.
  Strings keys;
  bool updates = true;
  bool inserts = true;
};

// What joining the new rows with the table has found.
struct JoinResult {
  RowCounts counts;
  // The positions of the old rows to remove, by the path of their file.
  std::map<std::string, files::Positions, std::less<>> replaced;
  // The paths of the files that had any of the keys, whether or not their rows were replaced.
  std::set<std::string, std::less<>> matched;
};

// Replaces the rows that have the new rows' keys, and inserts the other new rows. Both sides are
// sorted by key and merged, so neither has to fit in memory.
class Upsert {
 public:
  // `open` returns the new rows. It is not called again once they have been read.
  Upsert(UpsertOptions options, bool case_sensitive, std::function<RowStream()> open);

  // Adds the upsert's files to a change that has no files so far. `layout` is the staged
  // table, with the sort order that new files get as its default.
  void Plan(const TableMetadata& layout, std::string_view branch,
            const files::DataWriterOptions& files, Change& change);

 private:
  UpsertOptions options_;
  bool case_sensitive_;
  std::function<RowStream()> open_;
  std::unique_ptr<KeyedRows> source_;
  Fields columns_;  // The table's columns when `source_` was made.
  RowDelta delta_;
  // The last join, and the layout that its files were written for.
  std::optional<JoinResult> join_;
  TableMetadata layout_;
  Strings pending_;  // The files of `join_->replaced` that `delta_` has not dealt with yet.
};

}  // namespace calve::table
