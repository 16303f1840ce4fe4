#pragma once

#include <functional>
#include <set>
#include <string_view>

#include "format/manifest/manifest.h"
#include "format/metadata.h"

namespace calve::inline format {

ManifestFiles ParseManifestList(std::string_view bytes);

// Makes the ManifestFile for a manifest that an early version 1 snapshot names without a list.
ManifestFile DescribeManifest(std::string_view bytes, const std::string& path, int64_t snapshot_id);

// Chooses entries by their partition and the statistics of a few columns. The other statistics,
// which are most of a manifest, are decoded only for the entries that it keeps.
struct EntryFilter {
  std::set<int> columns;
  std::function<bool(const DataFile&)> keep;
  bool with_deleted = false;
};

// Returns a table with only the schema and the partition spec in a manifest's header, for a reader
// who has nothing but the manifest.
TableMetadata TableInHeader(std::string_view bytes, int spec_id);

// Calls `take` with each entry that the filter keeps.
void ParseManifest(std::string_view bytes, const ManifestFile& manifest, const TableMetadata& table,
                   const EntryFilter& filter, const std::function<void(ManifestEntry&&)>& take);

}  // namespace calve::inline format
