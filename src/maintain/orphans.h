#pragma once

#include "maintain/sweep.h"

namespace calve::maintain {

// The files in a table's location that are at least this old, and that no table reaches.
StoredFiles FindOrphans(Catalog& catalog, const Table& table, int64_t age_ms);

}  // namespace calve::maintain
