#pragma once

#include "columns/batch.h"

namespace calve::columns {

// Returns a 128-bit hash of each row, as two long columns. It stands in for a row of any width and
// nesting, for instance in a KeySet. Rows must have exactly the types of ToArrow. Null equals null,
// and NaN equals NaN. Each process draws its own seed, so nobody can prepare rows that collide.
Batch FingerprintsOf(const Batch& rows);

}  // namespace calve::columns
