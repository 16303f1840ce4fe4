#pragma once

#include <roaring/roaring64map.hh>

#include "data/deletes.h"

namespace calve {

// Makes the request leave out the rows at these positions too.
void SkipPositions(Positions positions, ReadRequest& request);

}  // namespace calve
