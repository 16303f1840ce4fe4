#include <algorithm>
#include <mutex>

#include "base/threads/threads.h"
#include "maintain/cleanup.h"
#include "storage/location.h"
#include "table/read/reachable.h"

namespace calve::maintain {
namespace {

// Engines keep markers and checksums under hidden names. calve's temporary files end in .tmp, and
// partition directories contain "=", so neither counts as hidden.
bool IsHidden(const std::string& name) {
  return (name.starts_with('.') || name.starts_with('_')) && !name.ends_with(".tmp") &&
         name.find('=') == std::string::npos;
}

struct Listing {
  StoredFiles old_files;
  Strings metadata_files;
};

Listing ListAll(const Table& table, int64_t age_ms) {
  const int64_t now_ms = table.runtime->NowMs();
  Listing listing;
  std::mutex mutex;
  for (Strings level = {table.metadata->location}; !level.empty();) {
    const Strings directories = std::exchange(level, {});
    ConcurrentFor(directories.size(), storage::ThreadsFor(directories[0]), [&](size_t i) {
      const std::vector<storage::DirectoryEntry> entries = table.storage->List(directories[i], "");
      const std::scoped_lock lock(mutex);
      for (const storage::DirectoryEntry& entry : entries) {
        if (entry.is_link || IsHidden(entry.name) || entry.name == "version-hint.text") continue;
        const std::string location = storage::Child(directories[i], entry.name);
        if (entry.is_directory) {
          level.push_back(location);
          continue;
        }
        if (IsMetadataFile(entry.name)) listing.metadata_files.push_back(location);
        if (entry.modified_ms && std::max<int64_t>(now_ms - *entry.modified_ms, 0) >= age_ms)
          listing.old_files.emplace(location, entry.bytes);
      }
    });
  }
  return listing;
}

// Whether `version` is neither from the table's history nor left by a failed commit. It may belong
// to another table in the same directory, or to this table as another catalog knows it.
bool IsOfAnotherHistory(const TableMetadata& version, const TableMetadata& table) {
  if (!EqualsIgnoringCase(version.uuid, table.uuid)) return true;
  if (version.last_updated_ms > table.last_updated_ms) return true;
  if (version.metadata_log.empty() || table.metadata_log.empty()) return false;
  const MetadataLogEntry& parent = version.metadata_log.back();
  return parent.timestamp_ms > table.metadata_log.front().timestamp_ms &&
         std::ranges::none_of(table.metadata_log, [&](const MetadataLogEntry& entry) {
           return storage::BaseName(entry.location) == storage::BaseName(parent.location);
         });
}

void KeepOtherHistories(const Table& table, const Strings& metadata_files, FileCleanup& cleanup) {
  StoredFiles unknown;
  for (const std::string& location : metadata_files) unknown.emplace(location, 0);
  for (const auto& [location, bytes] : cleanup.Deletable(std::move(unknown))) {
    Table other = table;
    other.metadata_location = location;
    try {
      other.metadata =
          std::make_shared<TableMetadata>(catalog::ReadMetadata(*table.storage, location));
    } catch (const Error& error) {
      // A killed writer can leave a partly written metadata file.
      if (error.kind() == kNoSuchFile || error.kind() == kCorrupt) continue;
      throw;
    }
    if (!IsOfAnotherHistory(*other.metadata, *table.metadata)) continue;
    cleanup.KeepAllOf(other, [](const Error& error) {
      if (error.kind() != kNoSuchFile) throw Error(error);
    });
  }
}

// Whether the table's location is the data or metadata directory of another table.
bool IsInsideAnotherTable(const Table& table) {
  const std::string& location = table.metadata->location;
  return (storage::BaseName(location) == "data" || storage::BaseName(location) == "metadata") &&
         std::ranges::any_of(
             table.storage->List(storage::Child(storage::Parent(location), "metadata"), ""),
             IsMetadataFile, &storage::DirectoryEntry::name);
}

}  // namespace

StoredFiles FindOrphans(Catalog& catalog, const Table& table, int64_t age_ms) {
  if (CatalogManagesFiles(table)) return {};
  if (IsInsideAnotherTable(table)) {
    table.runtime->Warn(Format("{} is a directory of another table, so no orphan is removed",
                               table.metadata->location));
    return {};
  }
  Listing listing = ListAll(table, age_ms);
  if (listing.old_files.empty()) return {};
  // The table is loaded after the listing, so that it reaches every file committed by then.
  const Table now = catalog.LoadTable(table.name);
  if (now.metadata->uuid != table.metadata->uuid ||
      now.metadata->location != table.metadata->location)
    Fail(kConflict, "table '{}' was replaced meanwhile", table.name.ToString());
  RequireOwnFiles(now, "remove orphans");
  catalog.CheckWritable(now);
  table::CheckHeads(now);
  FileCleanup cleanup(now);
  cleanup.KeepAllOf(now);
  KeepOtherHistories(now, listing.metadata_files, cleanup);
  StoredFiles orphans = cleanup.Deletable(std::move(listing.old_files));
  if (!orphans.empty() && IsRegisteredTwice(catalog, now)) orphans.clear();
  return orphans;
}

}  // namespace calve::maintain
