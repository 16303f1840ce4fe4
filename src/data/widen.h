#pragma once

#include <functional>
#include <string>

#include "data/batch.h"
#include "format/schema.h"

namespace calve {

using ColumnConverter = std::function<Column(const Column&)>;

// Converts a primitive Arrow type to a column's, or is empty if that could lose something. The
// converter refuses a value that does not fit, naming the column by `path`.
ColumnConverter PlanWidening(const arrow::DataType& source, const Type& target,
                             const std::string& path);

}  // namespace calve
