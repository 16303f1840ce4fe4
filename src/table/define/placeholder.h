#pragma once

#include "format/schema/schema.h"

namespace calve::table {

// A writer that has to commit before it knows its columns creates the table with these. While such
// a placeholder has no rows, it counts as unfinished (definition.h), so the first write defines it.
inline Fields PlaceholderColumns() {
  return {{.id = 1, .name = "calve_placeholder", .type = Primitive(TypeId::kString)}};
}

}  // namespace calve::table
