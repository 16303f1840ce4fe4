#pragma once

#include <deque>

#include "columns/typed_rows.h"
#include "sql/catalog_transaction.h"

// INSERT, UPDATE, DELETE and MERGE. The engine runs each as a *change query*, whose rows say what
// is to happen, and ChangeRows turns those into a row delta. A change query has these columns:
//
// - the action: a RowAction, plus kMatched if a row of the source has matched the target's row;
// - the address of the target's row, if there is one;
// - the new values, one for each of the table's columns, if the statement inserts or updates;
// - the row id, if the statement updates a table of format version 3 or later;
// - the columns of RETURNING.
namespace calve::sql {

enum RowAction { kNoAction, kInsertRow, kUpdateRow, kDeleteRow, kMatched };

// The files that a change query has scanned. A row's address is its file's number and its position.
class AddressBook {
 public:
  static constexpr int kPositionBits = 39;

  // Returns the address of the file's first row. Threads may call it.
  int64_t Add(table::ScanTask task);
  table::ScanTask& at(size_t number) { return tasks_.at(number); }

 private:
  std::mutex mutex_;
  std::deque<table::ScanTask> tasks_;
  std::unordered_set<std::string_view> paths_;
};

struct RowStatement {
  catalog::TableAddress target;
  std::string mode_property;  // Chooses between copy-on-write and merge-on-read.
  std::set<RowAction> actions;
  bool refuses_second_match = false;
  size_t returned_columns = 0;
  // Whether what happens to a row of the target depends on no other row of it.
  bool goes_row_by_row = false;
  // Set for a DELETE of all rows that match a filter. Its change query then has no rows.
  std::optional<Expr> only_filter;

  bool has_values() const { return actions.contains(kInsertRow) || actions.contains(kUpdateRow); }
};

struct ChangeQuery {
  RowStream rows;
  std::shared_ptr<AddressBook> files;
};

// Adds the statement to the transaction. Returns the rows of RETURNING, or else the counts. `rerun`
// runs the change query on only these files of the target.
TypedRows ChangeRows(CatalogTransaction& transaction, RowStatement statement, ChangeQuery query,
                     std::function<ChangeQuery(std::vector<table::ScanTask>)> rerun);

}  // namespace calve::sql
