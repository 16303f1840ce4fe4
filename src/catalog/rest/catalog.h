#pragma once

#include <memory>

#include "catalog/catalog.h"

namespace calve {

// A client of Iceberg's REST protocol. The server is first contacted when it is needed.
std::shared_ptr<Catalog> MakeRestCatalog(Properties properties, Environment environment);

}  // namespace calve
