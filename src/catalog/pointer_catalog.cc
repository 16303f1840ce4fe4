#include "catalog/pointer_catalog.h"

#include <algorithm>

#include "base/compression.h"
#include "format/metadata_json.h"
#include "storage/location.h"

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

}  // namespace

std::string MetadataDirectory(const TableMetadata& metadata) {
  return GetText(metadata.properties, "write.metadata.path", Child(metadata.location, "metadata"));
}

PointerCatalog::PointerCatalog(Properties properties, Environment environment)
    : Catalog(std::move(environment)),
      properties_(std::move(properties)),
      storage_(this->environment().storage({properties_})) {}

Table PointerCatalog::Open(const TableName& name, const Pointer& pointer) {
  return {.name = name,
          .metadata_location = pointer.location,
          .metadata = std::make_shared<TableMetadata>(ReadMetadata(*storage_, pointer.location)),
          .storage = storage_,
          .runtime = environment().runtime,
          .version = pointer.version};
}

std::optional<Table> PointerCatalog::FindTable(const TableName& name) {
  std::string missing;
  while (const std::optional<Pointer> pointer = FindPointer(name)) {
    try {
      return Open(name, *pointer);
    } catch (const Error& error) {
      // Faster writers may have replaced and deleted the file since.
      if (error.kind() != kNoSuchFile ||
          std::exchange(missing, pointer->location) == pointer->location)
        throw;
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

std::string PointerCatalog::MetadataSuffix(const TableMetadata& metadata) {
  const bool gzip =
      EqualsIgnoringCase(GetText(metadata.properties, "write.metadata.compression-codec"), "gzip");
  return gzip ? ".gz.metadata.json" : ".metadata.json";
}

Table PointerCatalog::CommitTable(const TableName& name, const Table* base, const Commit& commit) {
  const auto metadata = std::make_shared<TableMetadata>(Apply(
      base != nullptr ? base->metadata.get() : nullptr, commit, environment().runtime->NowMs()));
  const auto dropped =
      base != nullptr ? ExtendLog(*metadata, *base) : std::vector<MetadataLogEntry>{};
  const bool cleans_up =
      GetFlag(metadata->properties, "write.metadata.delete-after-commit.enabled", false);
  std::string bytes = SerializeMetadata(*metadata);
  if (MetadataSuffix(*metadata).starts_with(".gz"))
    bytes = Compress({.codec = Codec::kGzip}, bytes);

  Table next{
      .name = name, .metadata = metadata, .storage = storage_, .runtime = environment().runtime};
  bool won = false;
  try {
    won = Publish(base, next, bytes);
  } catch (const std::exception& error) {
    const auto* own = dynamic_cast<const Error*>(&error);
    const bool sent = !next.metadata_location.empty();
    if (!sent || (own != nullptr && (own->kind() == kNoSpace || own->kind() == kDenied))) throw;
    throw Error(kCommitUnknown, error.what());
  }
  if (!won) Fail(kConflict, "another writer changed table '{}' first", name.ToString());
  if (cleans_up && !dropped.empty()) DeleteOldMetadata(next, dropped);
  return next;
}

bool PointerCatalog::Publish(const Table* base, Table& next, const std::string& bytes) {
  const int number =
      base != nullptr
          ? ParseNumber<int>(Split(BaseName(base->metadata_location), '-')[0]).value_or(-1) + 1
          : 0;
  const std::string location = Child(MetadataDirectory(*next.metadata),
                                     Format("{:05}-{}{}", number, environment().runtime->NewUuid(),
                                            MetadataSuffix(*next.metadata)));
  storage_->Write(location, bytes);
  storage_->SyncNames({location});
  next.metadata_location = location;
  if (SwapPointer(base, next)) return true;
  storage_->TryDelete({location});
  return false;
}

void PointerCatalog::DeleteOldMetadata(const Table& table,
                                       const std::vector<MetadataLogEntry>& dropped) {
  Strings locations;
  for (const MetadataLogEntry& entry : dropped) locations.push_back(entry.location);
  table.storage->TryDelete(locations);
}

Table PointerCatalog::RegisterTable(const TableName& name, const std::string& metadata_location) {
  LoadNamespace(name.space);
  Table table = Open(name, {.location = Absolute(metadata_location)});
  if (!SwapPointer(nullptr, table))
    Fail(kTableExists, "table '{}' already exists", name.ToString());
  return table;
}

}  // namespace calve
