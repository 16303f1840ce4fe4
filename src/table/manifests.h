#pragma once

#include <functional>

#include "catalog/catalog.h"
#include "format/manifest_reader.h"

namespace calve {

ManifestFiles ReadManifestList(const Table& table, const Snapshot& snapshot);

// Calls `take` with each live entry that the filter keeps.
void ReadManifest(const Table& table, const ManifestFile& manifest, const EntryFilter& filter,
                  const std::function<void(ManifestEntry&&)>& take);

}  // namespace calve
