#pragma once

#include <duckdb/optimizer/optimizer_extension.hpp>

namespace calve::sql {

// Tells each scan of a plan what becomes of its rows, so that it can read fewer. A table's bounds
// are not given to DuckDB as statistics: it would trust them, and the result would then depend on
// rows that no scan has recorded as read.
duckdb::OptimizerExtension ScanOptimizer();

}  // namespace calve::sql
