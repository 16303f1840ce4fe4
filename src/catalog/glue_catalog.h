#pragma once

#include <memory>

#include "catalog/catalog.h"

namespace calve {

// AWS Glue's Data Catalog.
std::shared_ptr<Catalog> MakeGlueCatalog(Properties properties, Environment environment);

}  // namespace calve
