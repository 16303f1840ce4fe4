#pragma once

#include "columns/keys/bloom_filter.h"
#include "columns/keys/sorted_rows.h"
#include "files/file_reader.h"

namespace calve::table {

// The rows of an upsert, in a table's types and sorted by their keys. It refuses a key that is null
// or repeated.
class KeyedRows {
 public:
  KeyedRows(const RowStream& rows, const Fields& table, const Strings& keys, bool case_sensitive);

  // Those of the table's columns that the rows have.
  const Fields& columns() const { return columns_; }
  const SortOrder& order() const { return order_; }
  columns::SortedRows& rows() { return rows_; }

  // True of every row with one of the keys. It prunes files and pages.
  const Expr& filter() const { return filter_; }
  // Makes the request leave out nearly all rows with other keys.
  void Narrow(files::ReadRequest& request) const;

 private:
  void Survey();
  [[noreturn]] void Refuse(const Batch& keys, int64_t row, const char* fault) const;

  Fields columns_;
  SortOrder order_;
  columns::TermColumns keys_;
  columns::SortedRows rows_;
  columns::BloomFilter sieve_;
  Expr filter_;
};

}  // namespace calve::table
