#pragma once

#include "catalog/catalog.h"
#include "world.h"

namespace calve::sim {

enum class CatalogKind {
  kDisk,     // The filesystem catalog.
  kStore,    // The same, with its put-if-absent sent over the network as to an object store.
  kPointer,  // A server swaps the pointer, as with SQL, Glue and Hive.
  kServed,   // A server applies each commit to the newest version, as with REST.
};

// Opens the catalog for one more process. What its server keeps outlasts power cuts.
using CatalogOpener = std::function<std::shared_ptr<Catalog>()>;
CatalogOpener NewCatalog(CatalogKind kind, World& world);

// Real local storage, which here is on the simulated disk.
Environment EnvironmentOf(World& world);

}  // namespace calve::sim
