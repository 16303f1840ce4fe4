#pragma once

#include <cstdint>
#include <span>

#include "data/batch.h"

namespace calve {

// The rows of all batches, numbered through, in this order, which has each of them once.
Batch Gather(const Batches& batches, std::span<const int32_t> order);

}  // namespace calve
