#pragma once

#include "sql/duckdb/database.h"

// From calve's values to DuckDB's. result.h goes the other way.
namespace calve::sql {

duck::LogicalType ToDuckDb(const Type& type);
// Returns the first row of a column that has exactly the Arrow type for `type`.
duck::Value ToDuckDb(const Column& column, const Type& type);

// Fills DuckDB's vectors from one column of a scan's batches. Numbers, long strings and indices
// into a dictionary are not copied, so a batch must live for as long as its vectors are used.
class ColumnImporter {
 public:
  void Import(const Column& column, int64_t first, int64_t count, duck::Vector& out);

 private:
  // DuckDB keeps what it has computed for a dictionary while it is given the same one.
  Column dictionary_;
  duck::buffer_ptr<duck::VectorChildBuffer> entries_;
};

}  // namespace calve::sql
