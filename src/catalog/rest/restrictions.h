#pragma once

#include "catalog/catalog.h"

namespace calve::catalog {

// Whether this is the configuration of Nessie itself, and not of a server in front of it.
bool IsNessie(const Properties& config);

// Sets all but the planner. `config` is the catalog's configuration, overridden by the table's.
Restrictions RestrictionsOf(const Properties& config, const TableMetadata& table);

}  // namespace calve::catalog
