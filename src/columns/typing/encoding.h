#pragma once

#include "columns/typing/conversion.h"

// Converts columns from and to variant, geometry and geography.
namespace calve::columns {

// The converter takes a column with the Arrow type for `storage`. That holds values of the type
// `encoded`, if there is one, and else stands for itself. Either that or the target is encoded.
// Text must be JSON for a variant. With `coerces`, encoded values may also become text.
ColumnConverter PlanEncoding(const Type& storage, const std::optional<Type>& encoded,
                             const Type& target, const std::string& path, bool coerces);

}  // namespace calve::columns
