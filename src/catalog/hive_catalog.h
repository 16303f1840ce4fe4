#pragma once

#include <memory>

#include "catalog/catalog.h"

namespace calve {

// A Hive Metastore, by Thrift's binary protocol without SASL.
std::shared_ptr<Catalog> MakeHiveCatalog(Properties properties, Environment environment);

}  // namespace calve
