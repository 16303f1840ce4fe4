#include "catalog/pointer_catalog.h"

#include <unistd.h>

#include <algorithm>

#include "base/compression.h"
#include "format/metadata_json.h"
#include "storage/directories.h"

namespace calve {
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

// Runs `publish`. Once `sent` has a location, few failures prove that nothing has changed.
bool Publishing(const Table& sent, const std::function<bool()>& publish) {
  try {
    return publish();
  } catch (const std::exception& error) {
    const auto* own = dynamic_cast<const Error*>(&error);
    const bool refused = own != nullptr && (own->kind() == kNoSpace || own->kind() == kDenied);
    if (sent.metadata_location.empty() || refused) throw;
    throw Error(kCommitUnknown, error.what());
  }
}

bool IsGoneFromDisk(const std::string& location) {
  return IsLocal(location) && access(std::string(PathPart(location)).c_str(), F_OK) != 0;
}

[[noreturn]] void FailAsOvertaken(const TableName& name) {
  Fail(kConflict, "another writer changed table '{}' first", name.ToString());
}

}  // namespace

std::string NextMetadataStem(std::string_view previous_location, Runtime& runtime) {
  const auto previous = ParseNumber<int>(Split(BaseName(previous_location), '-')[0]);
  return Format("{:05}-{}", previous.value_or(-1) + int64_t{1}, runtime.NewUuid());
}

std::string Fingerprint(std::string_view bytes) {
  return std::to_string(std::hash<std::string_view>()(bytes));
}

std::string MetadataDirectory(const TableMetadata& metadata) {
  return DirectoryFor("metadata", metadata.location, metadata.properties);
}

PointerCatalog::PointerCatalog(Properties properties, Environment environment)
    : Catalog(std::move(properties), std::move(environment)),
      storage_(this->environment().storage({properties_})),
      cache_bytes_(std::max<int64_t>(GetInteger(properties_, "metadata-cache-bytes", 0), 0)),
      recent_(cache_bytes_) {}

Table PointerCatalog::Remember(Table table) {
  // A file with a name such as v1.metadata.json can come back with other contents.
  if (cache_bytes_ == 0 || BaseName(table.metadata_location).starts_with('v')) return table;
  if (!table.json) table.json = std::make_shared<std::string>(SerializeMetadata(*table.metadata));
  constexpr int64_t kMemoryPerByte = 4;
  recent_.Put(table.name.ToString(), table, std::ssize(*table.json) * kMemoryPerByte);
  return table;
}

Table PointerCatalog::Open(const TableName& name, const std::string& location) {
  if (std::optional<Table> known = recent_.Find(name.ToString());
      known && known->metadata_location == location && !IsGoneFromDisk(location))
    return std::move(*known);
  Table table{.name = name,
              .metadata_location = location,
              .storage = storage_,
              .runtime = environment().runtime};
  table.metadata = Parsing(location, [&]() -> std::shared_ptr<const TableMetadata> {
    std::string bytes = storage_->Read(location);
    table.version = Fingerprint(bytes);
    if (auto written = written_.Find(location + table.version)) return std::move(*written);
    return std::make_shared<TableMetadata>(ParseMetadata(std::move(bytes)));
  });
  return Remember(std::move(table));
}

std::optional<Table> PointerCatalog::FindTable(const TableName& name) {
  std::string missing;
  while (const std::optional<std::string> location = FindPointer(name)) {
    try {
      return Open(name, *location);
    } catch (const Error& error) {
      // Faster writers may have replaced and deleted the file since.
      if (error.kind() != kNoSuchFile) throw;
      if (std::exchange(missing, *location) == *location) throw MissingMetadata(error, missing);
    }
  }
  return std::nullopt;
}

Site PointerCatalog::SiteFor(const TableName& name, const TableMetadata& draft) {
  if (!draft.location.empty()) return {.location = Absolute(draft.location), .storage = storage_};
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
  for (const std::string& part : parts) directory = Child(directory, PathSegment(part));
  return {.location = Absolute(directory), .storage = storage_};
}

std::string PointerCatalog::MetadataSuffix(const Table* base, const TableMetadata& next) const {
  const std::string codec =
      GetText(NamingProperties(base, next), "write.metadata.compression-codec");
  return EqualsIgnoringCase(codec, "gzip") ? ".gz.metadata.json" : ".metadata.json";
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
  if (MetadataSuffix(base, *metadata).starts_with(".gz"))
    draft.bytes = Compress({.codec = Codec::kGzip}, draft.bytes);
  draft.next.version = Fingerprint(draft.bytes);
  return draft;
}

void PointerCatalog::Finish(const Draft& draft) {
  Remember(draft.next);
  written_.Put(draft.next.metadata_location + draft.next.version, draft.next.metadata);
  if (!draft.dropped.empty()) DeleteOldMetadata(draft.next, draft.dropped);
}

Table PointerCatalog::CommitTable(const TableName& name, const Table* base, const Commit& commit) {
  Draft draft = Prepare(name, base, commit);
  if (!Publishing(draft.next, [&] { return Publish(base, draft.next, draft.bytes); }))
    FailAsOvertaken(name);
  Finish(draft);
  return std::move(draft.next);
}

void PointerCatalog::CommitTables(const std::vector<TableCommit>& commits) {
  if (!Can(Ability::kTransactions)) Catalog::CommitTables(commits);
  std::vector<Draft> drafts;
  drafts.reserve(commits.size());
  for (const auto& [name, base, commit] : commits)
    drafts.push_back(Prepare(name, base ? &*base : nullptr, commit));
  Strings stored;
  for (Draft& draft : drafts) {
    draft.next.metadata_location = Store(draft.base, *draft.next.metadata, draft.bytes);
    stored.push_back(draft.next.metadata_location);
  }
  if (!Publishing(drafts.at(0).next, [&] { return SwapPointers(drafts); })) {
    storage_->TryDelete(stored);
    Fail(kConflict, "another writer changed one of the tables first");
  }
  for (const Draft& draft : drafts) Finish(draft);
}

std::string PointerCatalog::Store(const Table* base, const TableMetadata& metadata,
                                  const std::string& bytes) {
  std::string location = Child(
      MetadataDirectory(metadata),
      NextMetadataStem(base != nullptr ? base->metadata_location : "", *environment().runtime) +
          MetadataSuffix(base, metadata));
  storage_->Write(location, bytes);
  storage_->SyncNames({location});
  return location;
}

bool PointerCatalog::Publish(const Table* base, Table& next, const std::string& bytes) {
  next.metadata_location = Store(base, *next.metadata, bytes);
  if (SwapPointer(base, next)) return true;
  storage_->TryDelete({next.metadata_location});
  return false;
}

// The log of a registered table can name any file at all.
void PointerCatalog::DeleteOldMetadata(const Table& table,
                                       const std::vector<MetadataLogEntry>& dropped) {
  Strings locations;
  for (const MetadataLogEntry& entry : dropped) {
    if (entry.location.find(".metadata.json") != std::string::npos &&
        SamePlace(Parent(entry.location), MetadataDirectory(*table.metadata)))
      locations.push_back(entry.location);
  }
  table.storage->TryDelete(locations);
}

Table PointerCatalog::ReplaceTable(const Table& base, const std::string& metadata_location) {
  if (!Can(Ability::kRenameAndRegister)) return Catalog::ReplaceTable(base, metadata_location);
  Table table = Open(base.name, Absolute(metadata_location));
  if (!Publishing(table, [&] { return SwapPointer(&base, table); })) FailAsOvertaken(base.name);
  return table;
}

Table PointerCatalog::RegisterTable(const TableName& name, const std::string& metadata_location) {
  LoadNamespace(name.space);
  Table table = Open(name, Absolute(metadata_location));
  if (!SwapPointer(nullptr, table))
    Fail(kTableExists, "table '{}' already exists", name.ToString());
  return table;
}

}  // namespace calve
