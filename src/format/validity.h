#pragma once

#include "format/commit.h"

namespace calve {

// Fails, as kInvalid, unless other engines can load a table with this current schema, partitioning
// and sort order.
void CheckDefinition(const TableMetadata& table);

// The same for what a stranger's update adds to a table of this format version. It may also fail
// with one of Json's exceptions.
void CheckUpdate(const Update& update, int format_version);

}  // namespace calve
