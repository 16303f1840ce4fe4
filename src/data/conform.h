#pragma once

#include <functional>

#include "data/batch.h"
#include "format/schema.h"

namespace calve {

// Turns a source's batch into one with exactly a table's columns, in their order and with the
// types of ToArrow, except that 32- and 64-bit decimals may stay as narrow as they came.
using Conformer = std::function<Batch(const Batch&)>;

// Columns match by name, and missing ones get their write default. A type that does not widen to
// its column's without loss is refused here; a value that does not fit, when its batch is met.
Conformer MakeConformer(const arrow::Schema& source, const Fields& table);

}  // namespace calve
