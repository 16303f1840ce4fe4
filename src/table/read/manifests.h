#pragma once

#include <functional>

#include "catalog/catalog.h"
#include "format/manifest/manifest_reader.h"

// Reads a table's manifest lists and manifests, and says what identifies a file in them.
namespace calve::table {

// What to do if a manifest list has fewer files than its snapshot's summary, and either could be
// wrong. Readers only warn. Whatever builds on the list, or deletes files that it lacks, must fail.
enum class IfMaybeTruncated { kWarn, kFail };

ManifestFiles ReadManifestList(const Table& table, const Snapshot& snapshot,
                               IfMaybeTruncated if_truncated = IfMaybeTruncated::kWarn);

// Calls `take` with each entry that the filter keeps.
void ReadManifest(const Table& table, const ManifestFile& manifest, const EntryFilter& filter,
                  const std::function<void(ManifestEntry&&)>& take);

// A file's identity is its path. A deletion vector shares its Puffin file with others, so its
// identity includes its offset, and its size is only that of its own blob.
std::string IdentityOf(const DataFile& file);
int64_t StoredBytesOf(const DataFile& file);

// A manifest's identity includes the sequence number and first row id that its entries inherit.
std::string IdentityOf(const ManifestFile& manifest);

// Returns the data file that a position delete file applies to, if it is known to be only one.
std::optional<std::string> ReferencedDataFile(const DataFile& deletes);

}  // namespace calve::table
