#pragma once

#include <cstdint>
#include <span>

#include "columns/batch.h"

namespace calve::columns {

// The rows of all batches, numbered through, in this order, which has each of them once.
Batch Gather(const Batches& batches, std::span<const int32_t> order);

}  // namespace calve::columns
