#include "maintain/cleanup.h"

#include <algorithm>

#include "base/threads/threads.h"
#include "catalog/pointer/pointer_catalog.h"
#include "maintain/sharing.h"
#include "net/url.h"
#include "storage/location.h"
#include "table/read/reachable.h"

namespace calve::maintain {
namespace {

constexpr std::hash<std::string> kHash;

// Returns the N of "vN.metadata.json". Unlike catalog::VersionOfFile, it ignores "N-uuid" names.
std::optional<int64_t> FilesystemVersionOf(const std::string& location) {
  const std::string name = storage::BaseName(location);
  if (!name.starts_with('v') || !IsMetadataFile(name)) return std::nullopt;
  return ParseNumber<int64_t>(name.substr(1, name.find('.') - 1));
}

// A filesystem catalog would take leftover empty directories for namespaces.
void DeleteEmptiedDirectories(const Table& table, const Strings& files) {
  const std::string own = storage::CanonicalPrefix(table.metadata->location).value_or("?");
  std::map<int64_t, std::set<std::string>, std::greater<>> by_depth;
  for (const std::string& file : files) {
    for (std::string each = storage::Parent(file); storage::IsInside(each, own);
         each = storage::Parent(each)) {
      if (!by_depth[std::ranges::count(each, '/')].insert(storage::Child(each, "")).second) break;
    }
  }
  for (const auto& [depth, level] : by_depth)
    table.storage->TryDelete({level.begin(), level.end()});
}

Strings FilesToPurge(Catalog& catalog, const Table& table) {
  const TableMetadata& metadata = *table.metadata;
  StoredFiles files;
  const auto take = [&](const std::string& file, int64_t bytes) { files.emplace(file, bytes); };
  table::ForEachFileOf(table, metadata.snapshots, take, [&](const Error& error) {
    table.runtime->Warn(Format("some files of '{}' stay: {}", table.name.ToString(), error.what()));
  });
  // A filesystem catalog deletes its own metadata files, whose names a new table may reuse at once.
  if (catalog.Supports(catalog::Capability::kRenameAndRegister) ||
      !FilesystemVersionOf(table.metadata_location)) {
    for (const MetadataLogEntry& entry : metadata.metadata_log) take(entry.location, 0);
    take(table.metadata_location, 0);
  }
  Strings locations;
  for (const auto& [location, bytes] : FileCleanup(table).Deletable(std::move(files)))
    locations.push_back(location);
  return locations;
}

}  // namespace

std::string_view WhyShared(const Table& table) {
  if (table.restrictions.hides_history) return "Nessie keeps its history, branches and tags";
  const Properties& properties = table.metadata->properties;
  if (GetFlag(properties, "gc.enabled", true)) return "";
  return properties.contains(kRegistrationProperty)
             ? "gc.enabled is false, to protect the table that it was registered from"
             : "gc.enabled is false";
}

void RequireOwnFiles(const Table& table, std::string_view to_do) {
  if (OwnsFiles(table)) return;
  Fail(kInvalid, "table '{}' may share its files, as {}, so calve does not {}",
       table.name.ToString(), WhyShared(table), to_do);
}

bool IsRegisteredTwice(Catalog& catalog, const Table& table, bool use_cache) {
  const std::string other = FindOtherRegistration(catalog, table, use_cache);
  if (!other.empty())
    table.runtime->Warn(Format("no file of '{}' is deleted, as {}", table.name.ToString(), other));
  return !other.empty();
}

bool CatalogManagesFiles(const Table& table) {
  if (table.restrictions.keeps_files || storage::IsLocal(table.metadata->location))
    return table.restrictions.keeps_files;
  try {
    table.storage->List(catalog::MetadataDirectory(*table.metadata),
                        storage::BaseName(table.metadata_location));
    return false;
  } catch (const Error& error) {
    // kDenied does not count, because a purge can work without the right to list.
    if (error.kind() != kUnsupported && error.kind() != kDenied) throw;
    return error.kind() == kUnsupported;
  }
}

bool IsMetadataFile(std::string_view name) {
  return name.ends_with(".metadata.json") || name.ends_with(".metadata.json.gz");
}

FileCleanup::FileCleanup(Table table) : table_(std::move(table)) {
  const TableMetadata& metadata = *table_.metadata;
  for (const std::string& directory :
       table::DirectoriesOf(metadata.location, metadata.properties)) {
    if (const auto place = storage::CanonicalPrefix(directory)) roots_.push_back(*place);
  }
  std::ranges::sort(roots_, std::greater(), &std::string::size);
}

const std::string* FileCleanup::RootOf(const std::string& place) const {
  const auto root =
      std::ranges::find_if(roots_, [&](const auto& r) { return place.starts_with(r); });
  return root == roots_.end() ? nullptr : &*root;
}

// A location outside the table's directories can be an alias of one inside, so it keeps every file
// with the same base name.
void FileCleanup::Keep(const std::string& location) {
  if (!spellings_.insert(kHash(location)).second) return;
  for (const std::string& spelling : std::set{location, net::FormDecode(location)}) {
    const std::optional<std::string> place = storage::CanonicalPrefix(spelling);
    kept_.insert(kHash(place && RootOf(*place) != nullptr ? *place : storage::BaseName(spelling)));
  }
}

void FileCleanup::KeepAllOf(const Table& table,
                            const std::function<void(const Error&)>& on_unreadable) {
  const TableMetadata& metadata = *table.metadata;
  std::vector<SnapshotPtr> snapshots = metadata.snapshots;
  std::erase_if(snapshots, [&](const SnapshotPtr& snapshot) {
    return !snapshot->manifest_list.empty() && !read_lists_.insert(snapshot->manifest_list).second;
  });
  table::ForEachFileOf(
      table, snapshots, [&](const std::string& file, int64_t) { Keep(file); }, on_unreadable);
  for (const MetadataLogEntry& entry : metadata.metadata_log) Keep(entry.location);
  Keep(table.metadata_location);
}

bool FileCleanup::HoldsAnotherTable(const std::string& directory) const {
  if (!table_.storage->List(storage::Child(directory, "metadata"), "").empty()) return true;
  // A table can be told to keep its metadata anywhere.
  return storage::BaseName(directory) != "metadata" &&
         storage::BaseName(directory).find('=') == std::string::npos &&
         std::ranges::any_of(table_.storage->List(directory, ""), IsMetadataFile,
                             &storage::DirectoryEntry::name);
}

StoredFiles FileCleanup::Deletable(StoredFiles files) {
  // Each file's directories below the table's own, as the store spells them.
  std::map<std::string, Strings> parents;
  std::vector<decltype(is_foreign_)::iterator> unknown;
  std::erase_if(files, [&](const auto& file) {
    const std::string place = storage::CanonicalPrefix(file.first).value_or("");
    const std::string* root = RootOf(place);
    if (root == nullptr || place == *root || kept_.contains(kHash(place)) ||
        kept_.contains(kHash(storage::BaseName(place))))
      return true;
    std::string directory = storage::IsLocal(file.first) ? place : file.first;
    for (auto depth = std::ranges::count(place.substr(root->size()), '/'); depth > 1; --depth) {
      parents[file.first].push_back(directory = storage::Parent(directory));
      if (const auto [entry, is_new] = is_foreign_.emplace(directory, true); is_new)
        unknown.push_back(entry);
    }
    return false;
  });
  const int threads = storage::ThreadsFor(table_.metadata->location);
  ConcurrentFor(unknown.size(), threads,
                [&](size_t i) { unknown[i]->second = HoldsAnotherTable(unknown[i]->first); });
  std::erase_if(files, [&](const auto& file) {
    return std::ranges::any_of(parents[file.first],
                               [&](const auto& parent) { return is_foreign_.at(parent); });
  });
  return files;
}

// A filesystem catalog relies on its numbered versions being deleted oldest first.
void FileCleanup::Delete(const StoredFiles& files) const {
  std::multimap<int64_t, std::string> versions;
  Strings others;
  for (const auto& [location, bytes] : files) {
    if (const auto version = FilesystemVersionOf(location))
      versions.emplace(*version, location);
    else
      others.push_back(location);
  }
  for (const auto& [version, location] : versions) table_.storage->Delete(location);
  ConcurrentFor(others.size(), storage::ThreadsFor(table_.metadata->location),
                [&](size_t i) { table_.storage->Delete(others[i]); });
}

void PurgeTable(Catalog& catalog, const Table& table) {
  // S3 Tables and OneLake drop a table only by purging it.
  RequireOwnFiles(table,
                  "purge it; drop it without purging, or if its catalog refuses that, set "
                  "gc.enabled to true once no other table needs the files");
  catalog.CheckWritable(table);
  if (const std::string other = FindOtherRegistration(catalog, table); !other.empty()) {
    Fail(kInvalid,
         "table '{}' shares its files, as {}, so calve does not purge it; drop it without purging, "
         "or if its catalog refuses that, drop the other table first",
         table.name.ToString(), other);
  }
  Table dropped = table;
  dropped.restrictions.keeps_files = CatalogManagesFiles(table);
  const Strings locations =
      dropped.restrictions.keeps_files ? Strings{} : FilesToPurge(catalog, table);
  if (catalog.LoadTable(table.name).metadata->uuid != table.metadata->uuid)
    Fail(kConflict, "table '{}' was created anew meanwhile", table.name.ToString());
  if (catalog.DropToPurge(dropped)) return;
  table.storage->TryDelete(locations);
  DeleteOwnMarker(table);
  DeleteEmptiedDirectories(table, locations);
}

}  // namespace calve::maintain
