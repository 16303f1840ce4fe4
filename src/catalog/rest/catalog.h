#pragma once

#include <memory>

#include "catalog/catalog.h"

namespace calve {

// A client of Iceberg's REST protocol. The server is first contacted when it is needed. It cannot
// override the `fixed` properties.
std::shared_ptr<Catalog> MakeRestCatalog(Properties properties, Environment environment,
                                         const Properties& fixed = {});

}  // namespace calve
