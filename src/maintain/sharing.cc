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

// The sweep of orphans passes over names that start like this, in every engine.
constexpr std::string_view kNotePrefix = "_calve-registration-v1-";
// Of a larger catalog, only so many tables are looked at, starting with those of the same
// namespace.
constexpr size_t kMostTables = 2000;
constexpr int64_t kRoutineMs = 3'600'000;

std::string NoteOf(const TableMetadata& table, const std::string& registration) {
  return storage::Child(catalog::MetadataDirectory(table),
                        Format("{}{}", kNotePrefix, registration));
}

// What the caller may not see, or what is broken, cannot be known.
void IfKnowable(const std::function<void()>& look) {
  try {
    look();
  } catch (const Error& error) {
    if (error.retryable() || error.kind() == kInterrupted) throw;
  }
}

std::vector<TableName> NeighboursOf(Catalog& catalog, const TableName& name) {
  std::vector<TableName> names;
  std::vector<Namespace> spaces = {name.space, {}};
  for (size_t i = 0; i < std::min(spaces.size(), kMostTables) && names.size() < kMostTables; ++i) {
    const Namespace space = spaces[i];
    IfKnowable([&] {
      for (const std::string& table : space.empty() ? Strings() : catalog.ListTables(space))
        names.push_back({space, table});
    });
    IfKnowable([&] {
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

// Empty if there is no such table.
std::string DirectoryOfPointer(Catalog& catalog, const TableName& name, bool is_routine) {
  // Hundreds of routes, each with a catalog object of its own, ask for the same tables.
  static Recent<std::pair<int64_t, std::string>> found(10 * kMostTables);
  const std::string key = Format("{} {} {}", GetText(catalog.properties(), "uri"),
                                 GetText(catalog.properties(), "warehouse"), name.ToString());
  const int64_t now_ms = catalog.environment().runtime->SteadyMs();
  if (const auto known = found.Find(key); is_routine && known && now_ms - known->first < kRoutineMs)
    return known->second;
  const std::optional<std::string> pointer = catalog.FindPointer(name);
  std::string directory = pointer ? storage::Parent(*pointer) : "";
  if (pointer) found.Put(key, {now_ms, directory});
  return directory;
}

std::string FindInCatalog(Catalog& catalog, const Table& table, bool is_routine) {
  constexpr int kThreads = 8;
  const std::vector<TableName> names = NeighboursOf(catalog, table.name);
  std::mutex mutex;
  std::string other;
  ConcurrentFor(names.size(), kThreads, [&](size_t i) {
    IfKnowable([&] {
      const std::string directory = DirectoryOfPointer(catalog, names[i], is_routine);
      if (directory.empty() ||
          (!storage::SamePlace(directory, storage::Parent(table.metadata_location)) &&
           !storage::SamePlace(directory, catalog::MetadataDirectory(*table.metadata))))
        return;
      // One that is there but cannot be loaded may be the same, and may be repaired.
      bool is_same = true;
      IfKnowable([&] {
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

std::string FindOtherRegistration(Catalog& catalog, const Table& table, bool is_routine) {
  const TableMetadata& metadata = *table.metadata;
  const std::string own = NoteOf(metadata, GetText(metadata.properties, kRegistrationProperty));
  std::string other;
  IfKnowable([&] {
    for (const storage::DirectoryEntry& entry :
         table.storage->List(storage::Parent(own), kNotePrefix)) {
      if (entry.name == storage::BaseName(own)) continue;
      other = Format("it has been registered elsewhere (if that table is gone, delete {})",
                     storage::Child(storage::Parent(own), entry.name));
    }
  });
  // In a filesystem catalog, the name is the directory.
  if (!catalog.Can(catalog::Ability::kRenameAndRegister) &&
      storage::BaseName(table.metadata_location).starts_with('v'))
    return other;
  const std::string named = FindInCatalog(catalog, table, is_routine);
  return named.empty() ? other : named;
}

Table RegisterTable(Catalog& catalog, const TableName& name, const std::string& metadata_location,
                    bool owns_files) {
  Table table = catalog.RegisterTable(name, metadata_location);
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
    if (!owns_files)
      marked.storage->Write(
          NoteOf(*marked.metadata, registration),
          Format("These files are also those of the table {}.\n", name.ToString()));
    return marked;
  } catch (const Error& error) {
    if (error.retryable() || error.kind() == kInterrupted) {
      Fail(error.kind(),
           "'{}' is registered, but may not have gc.enabled=false; drop it without purging, and "
           "register it again: {}",
           name.ToString(), error.what());
    }
    // Who cannot write there cannot delete there either.
    table.runtime->Warn(
        Format("'{}' is registered, but could not be marked as sharing its files: {}",
               name.ToString(), error.what()));
    return catalog.LoadTable(name);
  }
}

void DeleteOwnNote(const Table& table) {
  const std::string registration = GetText(table.metadata->properties, kRegistrationProperty);
  if (!registration.empty() && registration.find('/') == std::string::npos)
    table.storage->TryDelete({NoteOf(*table.metadata, registration)});
}

void DropTable(Catalog& catalog, const TableName& name) {
  std::optional<Table> table;
  // A damaged table can be dropped too.
  TryToCleanUp([&] { table = catalog.FindTable(name); });
  catalog.DropTable(name);
  if (table) DeleteOwnNote(*table);
}

}  // namespace calve::maintain
