#pragma once

#include "format/commit.h"

namespace calve {

// Of a new partitioning or sort order.
void CheckTermCount(size_t terms);

// Fails, as kInvalid, unless other engines can load a table with this current schema, partitioning
// and sort order.
void CheckDefinition(const TableMetadata& table);

// The same for what a stranger's update has added to `table`. It may also fail with one of Json's
// exceptions.
void CheckUpdate(const Update& update, const TableMetadata& table);

}  // namespace calve
