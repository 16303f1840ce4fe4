#pragma once

#include <utility>

#include "columns/column.h"

namespace calve::columns {

// Returns the lowest and the highest value of a column that is not floating, or two nulls.
inline std::pair<Value, Value> RangeOf(const arrow::ArrayData& column) {
  return VisitValues(column, [&](const auto values) -> std::pair<Value, Value> {
    const bool has_nulls = column.GetNullCount() > 0;
    int64_t row = 0;
    while (row < column.length && !IsValid(column, row)) ++row;
    if (row == column.length) return {};
    auto lowest = values[row];
    auto highest = lowest;
    for (; row < column.length; ++row) {
      if (has_nulls && !IsValid(column, row)) continue;
      lowest = std::min(lowest, values[row]);
      highest = std::max(highest, values[row]);
    }
    const bool is_decimal = arrow::is_decimal(column.type->id());
    return {ToValue(lowest, is_decimal), ToValue(highest, is_decimal)};
  });
}

}  // namespace calve::columns
