#pragma once

#include <functional>

#include "catalog/catalog.h"
#include "format/manifest/manifest_reader.h"

// Reads a table's manifests, and tells what an entry means.
namespace calve::table {

// For a list that may be cut short, or may only have a wrong summary. It is read, but nothing is
// built on it, and no file is deleted on its word.
enum class Doubt { kWarns, kFails };

ManifestFiles ReadManifestList(const Table& table, const Snapshot& snapshot,
                               Doubt doubt = Doubt::kWarns);

// Calls `take` with each live entry that the filter keeps.
void ReadManifest(const Table& table, const ManifestFile& manifest, const EntryFilter& filter,
                  const std::function<void(ManifestEntry&&)>& take);

// One Puffin file may hold many deletion vectors, and each has an identity and a size of its own.
std::string IdentityOf(const DataFile& file);
int64_t StoredBytesOf(const DataFile& file);

// Equal for manifests whose entries mean the same, as some of that is inherited from their list.
std::string IdentityOf(const ManifestFile& manifest);

// The one data file that all of these deletes are in, if that is known.
std::optional<std::string> TargetOf(const DataFile& deletes);

}  // namespace calve::table
