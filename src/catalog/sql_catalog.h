#pragma once

#include <memory>

#include "catalog/catalog.h"
#include "catalog/database.h"

namespace calve {

// Keeps its pointers in the tables that PyIceberg's SqlCatalog and Java's JdbcCatalog use.
std::shared_ptr<Catalog> MakeSqlCatalog(std::string name, std::shared_ptr<Database> database,
                                        Properties properties, Environment environment);

}  // namespace calve
