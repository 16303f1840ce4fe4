#pragma once

#include <functional>
#include <string>

#include "format/schema/schema.h"
#include "sql/duckdb/database.h"

namespace calve::sql {

// Rows of calve's as DuckDB sees them. It must outlive the queries that read it.
struct TableFunction {
  DuckDb& database;
  std::function<Fields()> columns;
  // The columns at these positions, which may be none.
  std::function<BatchStream(const std::vector<size_t>&)> read;
  // Roughly, if that is known.
  std::function<std::optional<uint64_t>()> rows;
  bool keeps_order = false;

  // Lets queries say FROM name(). They read only the columns that they use.
  void Register(const std::string& name);
};

// The nearest type that DuckDB holds without loss.
Type TypeInDuckDb(Type type);

}  // namespace calve::sql
