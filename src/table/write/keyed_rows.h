#pragma once

#include "columns/keys/bloom_filter.h"
#include "columns/keys/sorted_rows.h"
#include "files/file_reader.h"

namespace calve::table {

// The new rows of an upsert, converted to the table's types and sorted by key. The constructor
// fails if a key is null or repeated.
class KeyedRows {
 public:
  KeyedRows(const RowStream& rows, const Fields& table, const Strings& keys, bool case_sensitive);

  // The table's columns that the rows have.
  const Fields& columns() const { return columns_; }
  const SortOrder& order() const { return order_; }
  columns::SortedRows& rows() { return rows_; }

  // A filter that every row with one of the keys matches, for pruning files and pages.
  const Expr& filter() const { return filter_; }
  // Adds a Bloom filter of the keys to the request, which then skips nearly all other rows.
  void Narrow(files::ReadRequest& request) const;

 private:
  [[noreturn]] void Refuse(const Batch& keys, int64_t row, const char* fault) const;

  Fields columns_;
  SortOrder order_;
  columns::TermColumns keys_;
  columns::SortedRows rows_;
  columns::BloomFilter bloom_filter_;
  Expr filter_;
};

}  // namespace calve::table
