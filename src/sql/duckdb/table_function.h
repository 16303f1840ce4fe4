#pragma once

#include <functional>
#include <string>

#include "format/schema/schema.h"
#include "sql/duckdb/database.h"

namespace calve::sql {

// A DuckDB table function that reads rows from calve. It must outlive the queries that call it.
struct TableFunction {
  DuckDb& database;
  std::function<Fields()> columns;
  // Reads the columns at these positions. The list is empty if a query only counts rows.
  std::function<BatchStream(const std::vector<size_t>&)> read;
  // Estimates the number of rows, if it is known.
  std::function<std::optional<uint64_t>()> rows;
  bool keeps_order = false;

  // Makes `FROM name()` available. A query reads only the columns that it uses.
  void Register(const std::string& name);
};

// Returns `type` with `to` in place of each `from`, at any depth.
Type ReplaceType(Type type, TypeId from, TypeId to);
// The nearest type that DuckDB holds without loss.
Type TypeInDuckDb(Type type);

}  // namespace calve::sql
