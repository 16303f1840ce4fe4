#pragma once

#include <duckdb/function/scalar_function.hpp>

#include "sql/duckdb/database.h"

// The functions and casts that calve adds to DuckDB.
namespace calve::sql {

// intersects_box(shape, west, south, east, north) does what it does in a filter.
constexpr const char* kIntersectsBoxName = "intersects_box";
// Both take (typed, variant), and give the first unless it is null, and else the second, cast.
constexpr const char* kFieldCastName = "calve_field_cast";
constexpr const char* kFieldTryCastName = "calve_field_try_cast";

duck::ScalarFunction FieldCast(const duck::LogicalType& type, bool is_try);
void AddFunctions(duck::DatabaseInstance& database);

}  // namespace calve::sql
