#pragma once

#include "table/write/write.h"

// Keeps the latest row for each key of a stream. Unlike an upsert, it takes a key any number of
// times, and unlike a change log, it need not be told whether the table has the key.
namespace calve::table {

// Besides the table's columns, a row may have these, which are never stored.
// True if the row only says that its key is deleted.
constexpr std::string_view kDeletedColumn = "calve.deleted";
// True if the row only says that all earlier rows are deleted.
constexpr std::string_view kTruncatedColumn = "calve.truncated";
// The names of the columns that keep their values from the row that this one replaces.
constexpr std::string_view kUnchangedColumn = "calve.unchanged";
// The key that the replaced row had, if that was another.
constexpr std::string_view kOldKeyColumn = "calve.old_key";

struct KeyOptions {
  Strings columns;
  // If set, a row replaces only one whose value in this column is not greater. A delete always
  // applies, and nothing remembers it afterwards.
  std::string order_column;
  bool allows_nulls = false;
  // Unless this is set, only kDeletedColumn has a meaning, so that no mere row can empty a table.
  bool takes_change_events = false;
};

// Creates or adapts the table as PlanWrite would for an append, and applies the rows in order.
// `source` must give exactly the columns that it is asked for, any number of times.
ChangePlanner PlanLatestRows(Catalog& catalog, TableName name, std::shared_ptr<RowSource> source,
                             WriteOptions options, KeyOptions key);

// Reads the rows as that step does for a table with these columns, and so fails for the same rows.
BatchStream ReadKeyedRows(RowSource& source, const Fields& columns, const KeyOptions& key);
// Leaves out the four columns above, which a source that infers its columns takes for data.
Fields WithoutChangeColumns(Fields columns);

}  // namespace calve::table
