#pragma once

#include <functional>
#include <memory>

#include "catalog/open.h"

namespace calve {

// The table that an export's parameters name. `chosen` opens the catalog of --catalog.
TableAddress ResolveTarget(const Properties& parameters, const CatalogChoice& choice,
                           const std::function<std::shared_ptr<Catalog>()>& chosen);

}  // namespace calve
