#pragma once

#include "maintain/cleanup.h"

namespace calve::maintain {

// Returns the files in a table's location that are at least `age_ms` old and that no table reaches.
StoredFiles FindOrphans(Catalog& catalog, const Table& table, int64_t age_ms);

}  // namespace calve::maintain
