#pragma once

#include <duckdb/planner/logical_operator.hpp>

#include "sql/duckdb/state.h"

// What keeps plans away from the faults of DuckDB 1.5.1.
namespace calve::sql {

// DuckDB's own Parquet reader crashes on some valid variants. COPY FROM and query() can reach it.
void RefuseVariantFiles(SessionState& state, duck::LogicalOperator& plan);

// DuckDB orders variants by their kind first, so that 30 comes before 0.4.
void RefuseVariantOrder(duck::LogicalOperator& plan);

// DuckDB gives the wrong element of an array in a large variant, and writes a variant within JSON
// as a string. It also drops a try_cast from a comparison, which then matches what does not
// convert. Each copy of a plan needs this.
void MendExpressions(duck::ClientContext& context, duck::LogicalOperator& plan);

// DuckDB pushes a join's keys down through LIMIT and DISTINCT ON, which then keep other rows.
void KeepJoinKeysAboveLimits(duck::LogicalOperator& plan);

}  // namespace calve::sql
