#include "catalog/pointer/pointer_catalog.h"

#include <unistd.h>

#include <algorithm>
#include <ranges>

#include "base/compression.h"
#include "catalog/backends.h"
#include "format/metadata_json.h"
#include "storage/location.h"

namespace calve::catalog {
namespace {

// Adds the base to the log of earlier metadata files, and returns what no longer fits in it.
std::vector<MetadataLogEntry> ExtendLog(TableMetadata& next, const Table& base) {
  std::vector<MetadataLogEntry>& log = next.metadata_log;
  log.push_back(
      {.timestamp_ms = base.metadata->last_updated_ms, .location = base.metadata_location});
  const int64_t most = GetInteger(next.properties, "write.metadata.previous-versions-max", 100);
  const auto kept = log.end() - std::clamp<int64_t>(most, 1, std::ssize(log));
  std::vector<MetadataLogEntry> dropped(log.begin(), kept);
  log.erase(log.begin(), kept);
  return dropped;
}

// Runs `publish`. Once `sent` has a metadata location the swap may have happened, so any error
// other than a definite refusal becomes kCommitUnknown.
bool Publishing(const Table& sent, const std::function<bool()>& publish) {
  try {
    return publish();
  } catch (const std::exception& error) {
    const auto* own = dynamic_cast<const Error*>(&error);
    const bool refused = own != nullptr && (own->kind() == kNoSpace || own->kind() == kDenied);
    if (sent.metadata_location.empty() || refused) throw;
    FailAsCommitUnknown(error);
  }
}

// Whether a cached file must be read again: a name such as v1.metadata.json can be reused for other
// contents, and a local file may have been deleted.
bool MayHaveChanged(const std::string& location) {
  return storage::BaseName(location).starts_with('v') ||
         (storage::IsLocal(location) &&
          access(std::string(storage::PathPart(location)).c_str(), F_OK) != 0);
}

std::string PointerToRepair(Catalog& catalog, const TableName& name) {
  if (std::optional<std::string> location = catalog.FindPointer(name)) return std::move(*location);
  Fail(kNoSuchTable, "table '{}' was dropped or renamed during the repair", name.ToString());
}

}  // namespace

std::string NextMetadataStem(std::string_view previous_location, Runtime& runtime) {
  const auto previous = ParseNumber<int>(Split(storage::BaseName(previous_location), '-')[0]);
  return Format("{:05}-{}", previous.value_or(-1) + int64_t{1}, runtime.NewUuid());
}

std::optional<int64_t> VersionOfFile(std::string_view name) {
  if (!name.ends_with(".metadata.json") && !name.ends_with(".metadata.json.gz"))
    return std::nullopt;
  if (name.starts_with('v')) name.remove_prefix(1);
  return ParseNumber<int64_t>(name.substr(0, name.find_first_of(".-")));
}

MetadataFiles MetadataFilesAmong(const std::vector<storage::DirectoryEntry>& entries,
                                 const std::string& directory) {
  MetadataFiles files;
  for (const storage::DirectoryEntry& entry : entries) {
    if (const auto version = VersionOfFile(entry.name))
      files.emplace(*version, storage::Child(directory, entry.name));
  }
  return files;
}

std::string Fingerprint(std::string_view bytes) {
  return std::to_string(std::hash<std::string_view>()(bytes));
}

std::string MetadataDirectory(const TableMetadata& metadata) {
  return storage::DirectoryFor("metadata", metadata.location, metadata.properties);
}

std::string_view MetadataSuffix(const Properties& properties) {
  const std::string codec = GetText(properties, "write.metadata.compression-codec");
  return EqualsIgnoringCase(codec, "gzip") ? ".gz.metadata.json" : ".metadata.json";
}

// The cost is capped at the cache's size, so that the most recent table always fits.
void PointerCatalog::Remember(const Table& table) {
  constexpr int64_t kMemoryPerByte = 4;
  recent_.Put(
      table.name.ToString(), table,
      table.json ? std::min<int64_t>(std::ssize(*table.json) * kMemoryPerByte, cache_bytes_) : 1);
}

Table PointerCatalog::Open(const TableName& name, const std::string& location) {
  std::optional<Table> known = recent_.Find(name.ToString());
  if (known && (known->name != name || known->metadata_location != location)) known.reset();
  if (known && cache_bytes_ > 0 && !MayHaveChanged(location)) return std::move(*known);
  std::string bytes = WithParseContext(location, [&] { return storage_->Read(location); });
  Table table{.name = name,
              .metadata_location = location,
              .storage = storage_,
              .runtime = environment().runtime,
              .version = Fingerprint(bytes)};
  if (known && known->version == table.version) return std::move(*known);
  table.metadata = std::make_shared<TableMetadata>(
      WithParseContext(location, [&] { return ParseMetadata(std::move(bytes)); }));
  if (cache_bytes_ > 0) {
    table.json = std::make_shared<std::string>(SerializeMetadata(*table.metadata));
    Remember(table);
  }
  return table;
}

std::optional<Table> PointerCatalog::FindTable(const TableName& name) {
  std::string missing;
  while (const std::optional<std::string> location = FindPointer(name)) {
    try {
      return WithRepairHint([&] { return Open(name, *location); });
    } catch (const Error& error) {
      // Faster writers may have replaced and deleted the file since.
      if (error.kind() != kNoSuchFile) throw;
      if (std::exchange(missing, *location) == *location) throw MissingMetadata(error, missing);
    }
  }
  return std::nullopt;
}

NewTableLocation PointerCatalog::LocateNewTable(const TableName& name, const TableMetadata& draft) {
  if (!draft.location.empty())
    return {.location = storage::Absolute(draft.location), .storage = storage_};
  std::string directory = GetText(FindNamespace(name.space).value_or(Properties{}), "location");
  Strings parts = {name.name};
  if (directory.empty()) {
    directory = GetText(properties_, "warehouse");
    parts.insert(parts.begin(), Format("{}{}", Join(name.space, "."), NamespaceSuffix()));
  }
  if (directory.empty()) {
    Fail(kInvalid,
         "the catalog has no place for the new table '{}'; set its property 'warehouse', or give "
         "the table a location",
         name.ToString());
  }
  for (const std::string& part : parts)
    directory = storage::Child(directory, storage::PathSegment(part));
  return {.location = storage::Absolute(directory), .storage = storage_};
}

PointerCatalog::Draft PointerCatalog::Prepare(const TableName& name, const Table* base,
                                              const Commit& commit) {
  const auto metadata = std::make_shared<TableMetadata>(Apply(
      base != nullptr ? base->metadata.get() : nullptr, commit, environment().runtime->NowMs()));
  Draft draft{.base = base,
              .next = {.name = name,
                       .metadata = metadata,
                       .storage = storage_,
                       .runtime = environment().runtime}};
  if (base != nullptr) draft.dropped = ExtendLog(*metadata, *base);
  if (!GetFlag(metadata->properties, "write.metadata.delete-after-commit.enabled", false) ||
      !GetFlag(metadata->properties, "gc.enabled", true))
    draft.dropped.clear();
  draft.bytes = SerializeMetadata(*metadata);
  if (cache_bytes_ > 0) draft.next.json = std::make_shared<std::string>(draft.bytes);
  return draft;
}

void PointerCatalog::Draft::Encode(std::string_view suffix) {
  if (suffix.starts_with(".gz")) bytes = Compress({.codec = Codec::kGzip}, bytes);
  next.version = Fingerprint(bytes);
}

void PointerCatalog::Finish(const Draft& draft) {
  Remember(draft.next);
  if (!draft.dropped.empty()) DeleteOldMetadata(draft.next, draft.dropped);
}

Table PointerCatalog::CommitTable(const TableName& name, const Table* base, const Commit& commit) {
  Draft draft = Prepare(name, base, commit);
  if (!Publishing(draft.next, [&] { return Publish(draft); })) {
    if (base == nullptr && FindView(name)) FailAsTaken(name);
    FailAsConflict(name);
  }
  Finish(draft);
  return std::move(draft.next);
}

void PointerCatalog::CommitTables(const std::vector<TableCommit>& commits) {
  if (!Supports(Capability::kTransactions)) Catalog::CommitTables(commits);
  std::vector<Draft> drafts;
  drafts.reserve(commits.size());
  for (const auto& [name, base, commit] : commits)
    drafts.push_back(Prepare(name, base ? &*base : nullptr, commit));
  Strings stored;
  for (Draft& draft : drafts) {
    Store(draft);
    stored.push_back(draft.next.metadata_location);
  }
  if (!Publishing(drafts.at(0).next, [&] { return SwapPointers(drafts); })) {
    storage_->TryDelete(stored);
    Fail(kConflict, "another writer changed one of the tables first");
  }
  for (const Draft& draft : drafts) Finish(draft);
}

void PointerCatalog::Store(Draft& draft) {
  const TableMetadata& metadata = *draft.next.metadata;
  const std::string_view suffix = MetadataSuffix(metadata.properties);
  draft.Encode(suffix);
  const std::string stem = NextMetadataStem(
      draft.base != nullptr ? draft.base->metadata_location : "", *environment().runtime);
  const std::string location =
      storage::Child(MetadataDirectory(metadata), Format("{}{}", stem, suffix));
  storage_->Write(location, draft.bytes);
  storage_->SyncNames({location});
  draft.next.metadata_location = location;
}

bool PointerCatalog::Publish(Draft& draft) {
  Store(draft);
  if (SwapPointer(draft.base, draft.next)) return true;
  storage_->TryDelete({draft.next.metadata_location});
  return false;
}

// A registered table's log can name any file, so only those in its metadata directory are deleted.
void PointerCatalog::DeleteOldMetadata(const Table& table,
                                       const std::vector<MetadataLogEntry>& dropped) {
  Strings locations;
  for (const MetadataLogEntry& entry : dropped) {
    if (Contains(entry.location, ".metadata.json") &&
        storage::SameLocation(storage::Parent(entry.location), MetadataDirectory(*table.metadata)))
      locations.push_back(entry.location);
  }
  table.storage->TryDelete(locations);
}

Table PointerCatalog::ReplaceTable(const Table& base, const std::string& metadata_location) {
  if (!Supports(Capability::kRenameAndRegister))
    return Catalog::ReplaceTable(base, metadata_location);
  Table table = Open(base.name, storage::Absolute(metadata_location));
  if (!Publishing(table, [&] { return SwapPointer(&base, table); })) FailAsConflict(base.name);
  return table;
}

Table PointerCatalog::OpenLastIntact(const TableName& name, const MetadataFiles& files) {
  std::optional<Table> intact;
  for (const auto& [version, location] : std::views::reverse(files)) {
    if (intact && version != VersionOfFile(storage::BaseName(intact->metadata_location))) break;
    try {
      Table table = Open(name, location);
      // Of two files with one version, one is from a commit that lost its race or another table.
      if (intact) {
        Fail(kInvalid, "both {} and {} could be the table's; {}", intact->metadata_location,
             location,
             Supports(Capability::kRenameAndRegister)
                 ? "drop it without purging, and register the right one"
                 : "move the wrong one out of that directory, and repair again");
      }
      intact = std::move(table);
    } catch (const Error& error) {
      if (!IsDamage(error)) throw;
    }
  }
  if (!intact)
    Fail(kCorrupt, "no earlier metadata file of '{}' is left; restore one, or drop the table",
         name.ToString());
  return *intact;
}

Table PointerCatalog::LoadLastIntact(const TableName& name) {
  const std::string damaged = PointerToRepair(*this, name);
  const std::string directory = storage::Parent(damaged);
  MetadataFiles files = MetadataFilesAmong(storage_->List(directory, ""), directory);
  files.erase(files.lower_bound(VersionOfFile(storage::BaseName(damaged)).value_or(0)),
              files.end());
  return OpenLastIntact(name, files);
}

void PointerCatalog::FallBackTo(const Table& intact) {
  Table damaged = intact;
  damaged.metadata_location = PointerToRepair(*this, intact.name);
  // Another process may have repaired the table, and written to it since.
  if (LoadLastIntact(intact.name).metadata_location != intact.metadata_location ||
      !SwapPointer(&damaged, intact))
    FailAsConflict(intact.name);
}

Table PointerCatalog::RegisterTable(const TableName& name, const std::string& metadata_location) {
  LoadNamespace(name.space);
  Table table = Open(name, storage::Absolute(metadata_location));
  if (!SwapPointer(nullptr, table)) FailAsExisting(name);
  return table;
}

}  // namespace calve::catalog
