#pragma once

#include <duckdb/planner/expression.hpp>
#include <duckdb/planner/table_filter.hpp>

#include "sql/duckdb/state.h"

// From DuckDB's filters to calve's.
namespace calve::sql {

struct Translation {
  Expr filter;  // True of every row that DuckDB's filter is true of.
  // Whether it is true of no other row, so that DuckDB's need not be applied.
  bool is_exact = false;
};

// Gives the column that a reference stands for, or nullptr.
using ColumnOfReference = std::function<const Field*(const duck::ColumnBinding&)>;

Translation Translate(const duck::Expression& condition, const ColumnOfReference& column_of);

using TableFilters = std::vector<const duck::TableFilter*>;

// Returns what an Expr can say of a scan's filter, and adds the other parts to `rest`.
Expr SplitFilter(const duck::TableFilter& filter, const Field& column, TableFilters& rest);
// Returns what makes sieves that have DuckDB apply these filters, such as a join's Bloom filter.
std::function<files::Sieve()> SieveMaker(duck::ClientContext& context, const TableFilters& filters,
                                         const Type& type);

}  // namespace calve::sql
