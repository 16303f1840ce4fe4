#pragma once

#include <functional>

#include "columns/batch.h"
#include "expr/expression.h"

namespace calve::columns {

// Gives the rows at hand of the column with this field id.
using ColumnLookup = std::function<Column(int field_id)>;

// Clears the mask for each row of which the filter is not true.
void ApplyFilter(const Expr& filter, const ColumnLookup& columns, Mask& mask);

}  // namespace calve::columns
