#pragma once

#include <memory>

#include "catalog/catalog.h"

namespace calve {

// Table a.b is the directory a/b under the property "warehouse", as in Java's HadoopCatalog.
std::shared_ptr<Catalog> MakeFilesystemCatalog(Properties properties, Environment environment);

// The newest metadata file of the table in a directory, whichever catalog wrote it.
std::string FindMetadataFile(Storage& storage, const std::string& directory);

}  // namespace calve
