#pragma once

#include "table/read/scan.h"

namespace calve::table {

// Estimates how many different values these columns have, by their field ids, for a query planner.
// It goes by dictionaries, and only in a local table of one small file, as a join's dimensions are.
std::map<int, int64_t> EstimateDistinctCounts(const Scan& scan, const Fields& columns);

}  // namespace calve::table
