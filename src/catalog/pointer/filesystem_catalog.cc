#include <algorithm>

#include "base/threads/interrupt.h"
#include "catalog/backends.h"
#include "catalog/pointer/pointer_catalog.h"
#include "storage/location.h"

namespace calve::catalog {
namespace {

using storage::Child;

constexpr std::string_view kHint = "version-hint.text";

int64_t NumberOf(const Table& table) {
  return VersionOfFile(storage::BaseName(table.metadata_location)).value_or(0);
}

MetadataFiles ListVersions(Storage& storage, const std::string& table, std::string_view prefix) {
  const std::string directory = Child(table, "metadata");
  return MetadataFilesAmong(storage.List(directory, prefix), directory);
}

// Returns the number in version-hint.text, or 0 if the file is unreadable or holds no number.
int64_t ReadHint(Storage& storage, const std::string& table) {
  std::string text;
  IgnorePermanentErrors([&] { text = storage.Read(Child(Child(table, "metadata"), kHint)); });
  return ParseNumber<int64_t>(Trim(text)).value_or(0);
}

// The hint is written after its version, and deleted first when a table is dropped. So if the
// hint names a version that a later listing lacks, and still names it then, that version is lost.
std::optional<std::string> NewestVersion(Storage& storage, const std::string& table) {
  const std::string directory = Child(table, "metadata");
  for (int64_t earlier_hint = 0;;) {
    const std::vector<storage::DirectoryEntry> entries = storage.List(directory, "v");
    const MetadataFiles versions = MetadataFilesAmong(entries, directory);
    const int64_t newest = versions.empty() ? 0 : versions.rbegin()->first;
    const bool has_hint = std::ranges::count(entries, kHint, &storage::DirectoryEntry::name) > 0;
    // Under a steady writer the hint is always ahead of the last listing, so it is not read again.
    const bool has_caught_up = earlier_hint > 0 && earlier_hint <= newest;
    const int64_t hint = has_hint && !has_caught_up ? ReadHint(storage, table) : 0;
    if (hint <= newest)
      return versions.empty() ? std::nullopt : std::optional(versions.rbegin()->second);
    if (std::exchange(earlier_hint, hint) != hint) continue;
    // Some writers keep a hint beside files that have other names.
    if (versions.empty() && !ListVersions(storage, table, "").empty()) return std::nullopt;
    const std::string lost = Child(directory, Format("v{}.metadata.json", hint));
    throw MissingMetadata(
        {kNoSuchFile, Format("{} is missing, although {} names it; {}", lost, kHint, kRepairHint)},
        lost);
  }
}

bool IsUnchanged(Storage& storage, const Table& table) {
  try {
    return Fingerprint(storage.Read(table.metadata_location)) == table.version;
  } catch (const Error& error) {
    if (error.kind() != kNoSuchFile) throw;
    return false;
  }
}

bool FileExists(Storage& storage, const std::string& location) {
  try {
    return storage.Open(location, 0)->Size() >= 0;
  } catch (const Error& error) {
    if (error.kind() != kNoSuchFile) throw;
    return false;
  }
}

// A slower writer may overwrite a newer hint, so each writer then checks for a newer version.
void WriteHint(Storage& storage, const Table& table) {
  const std::string directory = storage::Parent(table.metadata_location);
  const std::string_view suffix = MetadataSuffix(table.metadata->properties);
  int64_t number = NumberOf(table);
  try {
    for (int64_t written = 0; written != number;) {
      storage.Replace(Child(directory, kHint), std::to_string(written = number));
      while (FileExists(storage, Child(directory, Format("v{}{}", number + 1, suffix)))) ++number;
    }
  } catch (const Error& error) {
    table.runtime->Warn(
        Format("other engines may not see the newest commit yet: {}", error.what()));
  }
}

// Whether `now` may descend from `next`. The snapshot that `next` added may have expired since, so
// its absence proves nothing; another writer's snapshot in the same position does.
bool MayDescendFrom(const TableMetadata& now, const Table* base, const TableMetadata& next) {
  if (now.uuid != next.uuid || now.last_sequence_number < next.last_sequence_number) return false;
  if (base == nullptr) return true;
  if (next.snapshots.empty()) return false;
  const Snapshot& own = *next.snapshots.back();
  return base->metadata->FindSnapshot(own.id) == nullptr &&
         std::ranges::none_of(now.snapshots, [&](const SnapshotPtr& other) {
           return next.FindSnapshot(other->id) == nullptr &&
                  other->sequence_number == own.sequence_number &&
                  (own.sequence_number > 0 || other->parent_id == own.parent_id);
         });
}

// The current version is the highest vN.metadata.json; a commit creates the next if it is absent.
// version-hint.text is for other engines. It can be stale, so calve uses it only to detect a loss.
class FilesystemCatalog : public PointerCatalog {
 public:
  using PointerCatalog::PointerCatalog;

  bool Supports(Capability capability) override {
    return capability == Capability::kNamesAreDirectories;
  }

  std::vector<Namespace> ListNamespaces(const Namespace& parent) override {
    std::vector<Namespace> spaces;
    for (const std::string& name : Children(parent, false))
      spaces.emplace_back(parent).push_back(name);
    return spaces;
  }

  std::optional<Properties> FindNamespace(const Namespace& space) override {
    const std::string directory = DirectoryOf(space);
    if (space.empty()) return Properties{};
    const auto is_it = [&](const storage::DirectoryEntry& entry) {
      return entry.is_directory && entry.name == space.back();
    };
    if (std::ranges::none_of(storage_->List(storage::Parent(directory), space.back()), is_it) ||
        IsTable(directory))
      return std::nullopt;
    return Properties{{"location", directory}};
  }

  void CreateNamespace(const Namespace& space, const Properties& properties) override {
    if (!properties.empty())
      Fail(kUnsupported, "a filesystem catalog keeps no properties of namespaces");
    if (FindNamespace(space)) FailAsExisting(space);
    RefuseInsideTable(space);
    storage_->MakeDirectory(DirectoryOf(space));
  }

  void DropNamespace(const Namespace& space) override {
    if (!ListTables(space).empty() || !ListNamespaces(space).empty()) FailAsNotEmpty(space);
    if (!DeleteIfNoFiles(DirectoryOf(space))) {
      Fail(kNamespaceNotEmpty,
           "namespace '{}' is not empty: files, perhaps of dropped tables, are left in {}",
           Join(space, "."), DirectoryOf(space));
    }
  }

  Strings ListTables(const Namespace& space) override { return Children(space, true); }

  Table LoadTable(const TableName& name) override {
    try {
      return Catalog::LoadTable(name);
    } catch (const Error& error) {
      if (error.kind() != kNoSuchTable) throw;
      if (name.space.empty())
        Fail(kNoSuchTable, "there is no Iceberg table in {}", DirectoryOf(name));
      if (storage_->List(root_, "").empty())
        Fail(kNoSuchTable, "{}: the catalog {} is empty", error.what(), root_);
      throw;
    }
  }

  NewTableLocation LocateNewTable(const TableName& name, const TableMetadata& draft) override {
    const std::string& location = draft.location;
    const std::string directory = DirectoryOf(name);
    if (!location.empty() && !storage::SameLocation(storage::Absolute(location), directory)) {
      Fail(kInvalid, "a filesystem catalog keeps table '{}' in {}, so it cannot be in {}",
           name.ToString(), directory, location);
    }
    RefuseInsideTable(name.space);
    if (!ListVersions(*storage_, directory, "").empty() && !FindPointer(name)) {
      Fail(kInvalid, "{} holds a table of another catalog; write to it through that catalog",
           directory);
    }
    return {.location = directory, .storage = storage_};
  }

  void CheckWritable(const Table& table) override {
    if (storage::SameLocation(table.metadata->location, DirectoryOf(table.name))) return;
    Fail(kInvalid, "the table in {} was moved from {}, and can only be read",
         DirectoryOf(table.name), table.metadata->location);
  }

  void MakeDurable(const Table& table) override {
    storage_->SyncNames({table.metadata_location});
    WriteHint(*storage_, table);
  }

  // The newest version is deleted last, so that an older one never becomes current.
  void DropTable(const TableName& name) override {
    const std::string directory = DirectoryOf(name);
    if (!IsTable(directory)) LoadTable(name);
    storage_->Delete(Child(Child(directory, "metadata"), kHint));
    for (const auto& [version, location] : ListVersions(*storage_, directory, "v"))
      storage_->Delete(location);
    TryToCleanUp([&] { DeleteIfNoFiles(directory); });
  }

  void RenameTable(const TableName&, const TableName&) override {
    Fail(kUnsupported, "a filesystem catalog cannot rename a table, as the name is its directory");
  }

  Table RegisterTable(const TableName&, const std::string&) override {
    Fail(kUnsupported,
         "a filesystem catalog cannot register a table, as the name is its directory");
  }

  std::optional<std::string> FindPointer(const TableName& name) override {
    return NewestVersion(*storage_, DirectoryOf(name));
  }

  Table LoadLastIntact(const TableName& name) override {
    return OpenLastIntact(name, ListVersions(*storage_, DirectoryOf(name), "v"));
  }

  // Copies the intact version to a new number, because readers may have cached the lost one.
  void FallBackTo(const Table& intact) override {
    const std::string directory = DirectoryOf(intact.name);
    const MetadataFiles versions = ListVersions(*storage_, directory, "v");
    const int64_t newest = versions.empty() ? 0 : versions.rbegin()->first;
    const int64_t number = std::max(ReadHint(*storage_, directory), newest) + 1;
    const std::string name = storage::BaseName(intact.metadata_location);
    const auto location_of = [&](int64_t version) {
      return Child(directory, Format("metadata/v{}{}", version, name.substr(name.find('.'))));
    };
    const std::string bytes = storage_->Read(intact.metadata_location);
    if (LoadLastIntact(intact.name).metadata_location != intact.metadata_location)
      FailAsConflict(intact.name);
    // Gaps are filled, or a slow writer could commit into one and its commit would stay hidden.
    for (const auto& [version, location] : versions) {
      if (versions.contains(version + 1) || version + 1 == number) continue;
      if (!storage_->PutIfAbsent(location_of(version + 1), bytes)) FailAsConflict(intact.name);
    }
    Table copy = intact;
    copy.metadata_location = location_of(number);
    if (!storage_->PutIfAbsent(copy.metadata_location, bytes)) FailAsConflict(intact.name);
    WriteHint(*storage_, copy);
  }

 protected:
  // There is no pointer apart from the files, so Publish does it all.
  bool SwapPointer(const Table*, const Table&) override { return false; }

  // Once old versions are deleted, a slow writer can create a number that was used before. They
  // are deleted oldest first, so the number is new if the base is still there afterwards.
  bool Publish(Draft& draft) override {
    const Table* base = draft.base;
    Table& next = draft.next;
    // Concurrent writers must compete for one file name, so the suffix depends only on the base.
    const std::string_view suffix =
        MetadataSuffix(base != nullptr ? base->metadata->properties : Properties{});
    draft.Encode(suffix);
    if (base != nullptr && !IsUnchanged(*storage_, *base)) return false;
    const int64_t number = base != nullptr ? NumberOf(*base) + 1 : 1;
    next.metadata_location =
        Child(DirectoryOf(next.name), Format("metadata/v{}{}", number, suffix));
    if (!storage_->PutIfAbsent(next.metadata_location, draft.bytes)) return false;
    try {
      if (!Confirm(base, next)) return false;
    } catch (const Error& error) {
      throw Error(kUnavailable, error.what());
    }
    WriteHint(*storage_, next);
    return true;
  }

  void DeleteOldMetadata(const Table& table,
                         const std::vector<MetadataLogEntry>& dropped) override {
    const auto newest_dropped = VersionOfFile(storage::BaseName(dropped.back().location));
    try {
      for (const auto& [version, location] :
           ListVersions(*storage_, DirectoryOf(table.name), "v")) {
        if (version <= newest_dropped && location != table.metadata_location)
          storage_->Delete(location);
      }
    } catch (const Error&) {
      return;  // Versions must be deleted oldest first. The next commit tries again.
    }
  }

 private:
  std::string DirectoryOf(const Namespace& parts) const {
    std::string directory = root_;
    for (const std::string& part : parts) {
      if (part.empty() || part == "." || part == ".." || Contains(part, '/')) {
        Fail(kInvalid, "'{}' cannot be a name in a filesystem catalog, where names are directories",
             part);
      }
      directory = Child(directory, part);
    }
    return directory;
  }

  std::string DirectoryOf(const TableName& name) const {
    Namespace parts = name.space;
    parts.push_back(name.name);
    return DirectoryOf(parts);
  }

  bool IsTable(const std::string& directory) const {
    const std::vector<storage::DirectoryEntry> entries =
        storage_->List(Child(directory, "metadata"), "v");
    if (!MetadataFilesAmong(entries, directory).empty()) return true;
    // A table that has lost all of its metadata files still has its hint.
    return std::ranges::count(entries, kHint, &storage::DirectoryEntry::name) > 0 &&
           ReadHint(*storage_, directory) > 0 && ListVersions(*storage_, directory, "").empty();
  }

  // Also true of what a dropped table or a killed first write has left.
  bool HoldsTableFiles(const std::string& directory) const {
    const auto is_file_or_partition = [](const storage::DirectoryEntry& entry) {
      return !entry.is_directory || Contains(entry.name, '=');
    };
    return std::ranges::any_of(std::array{"metadata", "data"}, [&](const char* part) {
      return std::ranges::any_of(storage_->List(Child(directory, part), ""), is_file_or_partition);
    });
  }

  // Deletes a directory if there is no file in it at any depth, and returns whether it did.
  bool DeleteIfNoFiles(const std::string& directory) const {
    const bool has_no_files =
        std::ranges::all_of(storage_->List(directory, ""), [&](const auto& entry) {
          return entry.is_directory && DeleteIfNoFiles(Child(directory, entry.name));
        });
    if (has_no_files) storage_->Delete(Child(directory, ""));
    return has_no_files;
  }

  void RefuseInsideTable(Namespace space) const {
    for (; !space.empty(); space.pop_back()) {
      if (IsTable(DirectoryOf(space)))
        Fail(kInvalid, "'{}' is a table, so it cannot be a namespace too", Join(space, "."));
    }
  }

  Strings Children(const Namespace& space, bool tables) {
    LoadNamespace(space);
    Strings names;
    for (const storage::DirectoryEntry& entry : storage_->List(DirectoryOf(space), "")) {
      if (!entry.is_directory || entry.name.starts_with('.')) continue;
      const std::string directory = Child(DirectoryOf(space), entry.name);
      if (tables ? IsTable(directory) : !HoldsTableFiles(directory)) names.push_back(entry.name);
    }
    std::ranges::sort(names);
    return names;
  }

  // Whether the file just created is sure to be the table's next version.
  bool Confirm(const Table* base, const Table& next) {
    if (base != nullptr && IsUnchanged(*storage_, *base)) return true;
    const auto newest = FindPointer(next.name);
    if (!newest) return false;
    if (newest != next.metadata_location) {
      if (!MayDescendFrom(*LoadTable(next.name).metadata, base, *next.metadata)) return false;
      Fail(kUnavailable, "other writers went on before it could be confirmed");
    }
    // If the base is gone and there is no newer version, the table was dropped during the commit.
    if (base != nullptr) storage_->Delete(next.metadata_location);
    return base == nullptr;
  }

  const std::string root_ = storage::Absolute(GetText(properties_, "warehouse"));
};

}  // namespace

std::shared_ptr<Catalog> MakeFilesystemCatalog(Properties properties, Environment environment) {
  if (!properties.contains("warehouse"))
    Fail(kInvalid, "a filesystem catalog needs the property 'warehouse'");
  return std::make_shared<FilesystemCatalog>(std::move(properties), std::move(environment));
}

std::string FindMetadataFile(Storage& storage, const std::string& directory) {
  if (auto own = NewestVersion(storage, directory)) return std::move(*own);
  const auto versions = ListVersions(storage, directory, "");
  if (versions.empty()) Fail(kNoSuchTable, "there is no Iceberg table in {}", directory);
  const auto& [newest, location] = *versions.rbegin();
  if (versions.count(newest) > 1) {
    Fail(kInvalid,
         "{} has several metadata files of version {}, and only its catalog knows which one "
         "counts; use that catalog, or name the file",
         directory, newest);
  }
  return location;
}

}  // namespace calve::catalog
