#pragma once

#include "format/metadata.h"

namespace calve {

// Fails, as kInvalid, unless other engines can load a table with this current schema, partitioning
// and sort order.
void CheckDefinition(const TableMetadata& table);

}  // namespace calve
