#include "maintain/sharing.h"

#include <algorithm>
#include <mutex>

#include "base/threads/threads.h"
#include "catalog/pointer/pointer_catalog.h"
#include "storage/location.h"
#include "table/commit/transaction.h"
#include "table/define/definition.h"

namespace calve::maintain {
namespace {

using catalog::IgnorePermanentErrors;

// In every engine, orphan removal skips names that start with an underscore.
constexpr std::string_view kMarkerPrefix = "_calve-registration-v1-";
// At most this many tables are searched for a registration, starting in the same namespace.
constexpr size_t kMostTables = 2000;
constexpr int64_t kCacheMs = 3'600'000;

std::string MarkerLocation(const TableMetadata& table, const std::string& registration) {
  return storage::Child(catalog::MetadataDirectory(table),
                        Format("{}{}", kMarkerPrefix, registration));
}

std::vector<TableName> NeighboursOf(Catalog& catalog, const TableName& name) {
  std::vector<TableName> names;
  std::vector<Namespace> spaces = {name.space, {}};
  for (size_t i = 0; i < std::min(spaces.size(), kMostTables) && names.size() < kMostTables; ++i) {
    const Namespace space = spaces[i];
    IgnorePermanentErrors([&] {
      for (const std::string& table : space.empty() ? Strings() : catalog.ListTables(space))
        names.push_back({space, table});
    });
    IgnorePermanentErrors([&] {
      for (const Namespace& child : catalog.ListNamespaces(space)) {
        if (child.size() > space.size() &&
            !EqualsIgnoringCase(Join(child, "."), Join(name.space, ".")))
          spaces.push_back(child);
      }
    });
  }
  // A catalog may fold the case of the name by which the table was asked for.
  if (std::erase(names, name) == 0)
    std::erase_if(names, [&](const TableName& each) {
      return EqualsIgnoringCase(each.ToString(), name.ToString());
    });
  names.resize(std::min(names.size(), kMostTables));
  return names;
}

// Returns the directory of the table's current metadata file, or "" if there is no such table.
std::string DirectoryOfPointer(Catalog& catalog, const TableName& name, bool use_cache) {
  // The cache is static, as hundreds of ingest routes with a Catalog each ask for the same tables.
  static LruCache<std::pair<int64_t, std::string>> found(10 * kMostTables);
  const std::string key = Format("{} {} {}", GetText(catalog.properties(), "uri"),
                                 GetText(catalog.properties(), "warehouse"), name.ToString());
  const int64_t now_ms = catalog.environment().runtime->SteadyMs();
  if (const auto known = found.Find(key); use_cache && known && now_ms - known->first < kCacheMs)
    return known->second;
  const std::optional<std::string> pointer = catalog.FindPointer(name);
  std::string directory = pointer ? storage::Parent(*pointer) : "";
  if (pointer) found.Put(key, {now_ms, directory});
  return directory;
}

std::string FindInCatalog(Catalog& catalog, const Table& table, bool use_cache) {
  constexpr int kThreads = 8;
  const std::vector<TableName> names = NeighboursOf(catalog, table.name);
  std::mutex mutex;
  std::string other;
  ConcurrentFor(names.size(), kThreads, [&](size_t i) {
    IgnorePermanentErrors([&] {
      const std::string directory = DirectoryOfPointer(catalog, names[i], use_cache);
      if (directory.empty() ||
          (!storage::SameLocation(directory, storage::Parent(table.metadata_location)) &&
           !storage::SameLocation(directory, catalog::MetadataDirectory(*table.metadata))))
        return;
      // A table that cannot be loaded counts as the same, because it may be, and may be repaired.
      bool is_same = true;
      IgnorePermanentErrors([&] {
        const std::optional<Table> there = catalog.FindTable(names[i]);
        is_same = there && EqualsIgnoringCase(there->metadata->uuid, table.metadata->uuid);
      });
      if (!is_same) return;
      const std::scoped_lock lock(mutex);
      other = Format("it is also registered as '{}'", names[i].ToString());
    });
  });
  return other;
}

}  // namespace

std::string FindOtherRegistration(Catalog& catalog, const Table& table, bool use_cache) {
  const TableMetadata& metadata = *table.metadata;
  const std::string own =
      MarkerLocation(metadata, GetText(metadata.properties, kRegistrationProperty));
  std::string other;
  IgnorePermanentErrors([&] {
    for (const storage::DirectoryEntry& entry :
         table.storage->List(storage::Parent(own), kMarkerPrefix)) {
      if (entry.name == storage::BaseName(own)) continue;
      other = Format("it has been registered elsewhere (if that table is gone, delete {})",
                     storage::Child(storage::Parent(own), entry.name));
    }
  });
  // In a filesystem catalog, the name is the directory.
  if (!catalog.Supports(catalog::Capability::kRenameAndRegister) &&
      storage::BaseName(table.metadata_location).starts_with('v'))
    return other;
  const std::string named = FindInCatalog(catalog, table, use_cache);
  return named.empty() ? other : named;
}

Table RegisterTable(Catalog& catalog, const TableName& name, const std::string& metadata_location,
                    bool owns_files, bool replaces) {
  const std::optional<Table> old = replaces ? catalog.FindTable(name) : std::nullopt;
  Table table = old ? catalog.ReplaceTable(*old, metadata_location)
                    : catalog.RegisterTable(name, metadata_location);
  if (old) DeleteOwnMarker(*old);
  // A catalog in memory ends with its process, and nothing would then delete its marker.
  const bool lasts = !GetText(catalog.properties(), "uri").ends_with(":memory:");
  if (!lasts && !owns_files && !GetFlag(table.metadata->properties, "gc.enabled", true))
    return table;
  const bool was_shared = table.metadata->properties.contains(kRegistrationProperty);
  if (table.restrictions.hides_history || (owns_files && !was_shared)) return table;
  const std::string registration = table.runtime->NewUuid();
  const auto plan = [&](const Table& base) {
    Commit commit = table::EmptyCommit(*base.metadata);
    if (owns_files)
      commit.updates.emplace_back(RemoveProperties{{"gc.enabled", kRegistrationProperty}});
    else
      commit.updates.emplace_back(
          SetProperties{{{"gc.enabled", "false"}, {kRegistrationProperty, registration}}});
    return table::ChangeBy(std::move(commit), base);
  };
  try {
    Table marked = table::CommitChange(catalog, table, plan).table;
    if (!owns_files && lasts)
      marked.storage->Write(
          MarkerLocation(*marked.metadata, registration),
          Format("These files are also those of the table {}.\n", name.ToString()));
    return marked;
  } catch (const Error& error) {
    if (error.retryable() || error.kind() == kInterrupted) {
      Fail(error.kind(),
           "'{}' is registered, but may not have gc.enabled=false; drop it without purging, and "
           "register it again: {}",
           name.ToString(), error.what());
    }
    // A user who cannot write to the table cannot delete its files either, so a warning is enough.
    table.runtime->Warn(
        Format("'{}' is registered, but could not be marked as sharing its files: {}",
               name.ToString(), error.what()));
    return catalog.LoadTable(name);
  }
}

void DeleteOwnMarker(const Table& table) {
  const std::string registration = GetText(table.metadata->properties, kRegistrationProperty);
  if (!registration.empty() && registration.find('/') == std::string::npos)
    table.storage->TryDelete({MarkerLocation(*table.metadata, registration)});
}

void DropTable(Catalog& catalog, const TableName& name) {
  std::optional<Table> table;
  // A damaged table can be dropped too.
  TryToCleanUp([&] { table = catalog.FindTable(name); });
  catalog.DropTable(name);
  if (table) DeleteOwnMarker(*table);
}

}  // namespace calve::maintain
