#pragma once

#include <array>
#include <duckdb/planner/logical_operator.hpp>

#include "sql/duckdb/state.h"

// Has scans read only the parts of a variant that a query uses.
//
// `payload.a.b` becomes a hidden column of the scan, whose field has that path. If it is cast or
// compared with a constant, it becomes two: one with the values that have the wanted type, which a
// shredded file has as a plain column, and one with any others. DuckDB still casts or compares
// those others, and only for the rows that get so far, so no result or error changes.
namespace calve::sql {

constexpr std::array kPathTypes = {TypeId::kBoolean,    TypeId::kLong, TypeId::kDouble,
                                   TypeId::kString,     TypeId::kDate, TypeId::kTimestamp,
                                   TypeId::kTimestampTz};

// The plan must not be optimized yet.
void PushDownVariantPaths(duck::ClientContext& context, duck::LogicalOperator& plan);

}  // namespace calve::sql
