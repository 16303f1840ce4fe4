#pragma once

#include "columns/batch.h"
#include "format/schema/schema.h"

// A column's values as people read them.
namespace calve::columns {

std::string JsonAt(const arrow::ArrayData& column, int64_t row, const Type& type);
// A struct, list or map is JSON. The value must not be null.
std::string TextAt(const arrow::ArrayData& column, int64_t row, const Type& type);

}  // namespace calve::columns
