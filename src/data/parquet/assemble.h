#pragma once

#include <vector>

#include "data/batch.h"
#include "data/parquet/column_decoder.h"

// Puts Arrow columns together from leaves and their levels.
namespace calve::pq {

// Where a field sits in the levels of any leaf beneath it.
struct Nesting {
  // An entry starts one of the field's slots if it repeats at most this deep...
  Level slot_repetition = 0;
  // ...and is defined at least this deep: the innermost list around the field is not empty.
  Level slot_definition = 0;
  // The slot is not null if it is defined at least this deep.
  Level definition = 0;

  // Of the items of this list or map.
  Nesting Items() const {
    const auto deeper = static_cast<Level>(definition + 1);
    return {.slot_repetition = static_cast<Level>(slot_repetition + 1),
            .slot_definition = deeper,
            .definition = deeper};
  }
};

// These leave the children of the column to the caller.
Column AssembleStruct(const Decoded& any_leaf, Nesting nesting, const ArrowType& type);
Column AssembleList(const Decoded& any_leaf, Nesting nesting, const ArrowType& type);
// Takes the values out of `leaf`, and leaves its levels.
Column AssembleLeaf(Decoded& leaf, Nesting nesting, const ArrowType& type, int width);

}  // namespace calve::pq
