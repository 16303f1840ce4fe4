#pragma once

#include <cstdint>
#include <span>

#include "columns/batch.h"

namespace calve::columns {

// Reorders the rows of all batches into one batch. `order` must be a permutation of the row
// numbers, which run on from one batch to the next.
Batch Gather(const Batches& batches, std::span<const int32_t> order);

}  // namespace calve::columns
