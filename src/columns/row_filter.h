#pragma once

#include <functional>

#include "columns/batch.h"
#include "expr/expression.h"

namespace calve::columns {

// Returns the current batch's column for a field id.
using ColumnLookup = std::function<Column(int field_id)>;

// Clears the mask for each row of which the filter is not true.
void ApplyFilter(const Expr& filter, const ColumnLookup& columns, Mask& mask);

}  // namespace calve::columns
