#pragma once

#include "columns/column_builder.h"
#include "table/write/row_editor.h"

// Applies a log of changes to single rows, such as a database's, in the order of the log.
namespace calve::table {

enum class RowAction { kInsert, kUpdate, kDelete };

// Gathers changes into batches. For each change, add one value or null to every builder of `row`
// and `key`, and then call End.
class ChangeLogBuilder {
 public:
  ChangeLogBuilder(const Fields& columns, const Fields& key_columns);

  // The row after an insert or update, and its key before an update or delete.
  std::vector<columns::ColumnBuilder> row;
  std::vector<columns::ColumnBuilder> key;

  // Takes the place of a value: the updated row keeps the one that it had in this column.
  void Keep(size_t column);
  void End(RowAction action);
  int64_t size() const { return actions_.size(); }
  // Leaves the builder empty.
  Batch Finish();

 private:
  columns::ColumnBuilder actions_;
  columns::ColumnBuilder kept_;
  std::string kept_now_;
};

// Applies the batches of a ChangeLogBuilder with these columns and this key. An updated row keeps
// its values in the table's other columns, and its row id. Fails if a row to change is not there.
void ApplyChangeLog(RowEditor& editor, const Fields& columns, const Fields& key,
                    const BatchStream& changes);

// Returns the columns of a new row that are not among `given`, and that it takes over from the row
// that it replaces.
Fields InheritedColumns(const TableMetadata& table, const Fields& given);

}  // namespace calve::table
