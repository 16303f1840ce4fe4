#pragma once

#include <duckdb/planner/planner_extension.hpp>

namespace calve::sql {

// The name of a change query's first column.
constexpr const char* kActionColumn = "calve.action";

// Turns DuckDB's plan of an INSERT, UPDATE, DELETE or MERGE of one of the catalog's tables into
// that of a change query (sql/row_changes.h), and describes it in StatementState::change.
duckdb::PlannerExtension ChangeQueryPlanner();

}  // namespace calve::sql
