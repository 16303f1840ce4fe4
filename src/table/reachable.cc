#include "table/reachable.h"

#include <algorithm>
#include <mutex>

#include "base/background.h"
#include "base/json.h"
#include "storage/location.h"
#include "table/manifests.h"

namespace calve {

Strings DirectoriesOf(const std::string& location, const Properties& properties) {
  Strings directories = {location};
  for (const char* key : {"write.data.path", "write.metadata.path", "write.object-storage.path",
                          "write.folder-storage.path"}) {
    if (properties.contains(key)) directories.push_back(GetText(properties, key));
  }
  return directories;
}

Strings StatisticsFilesOf(const TableMetadata& table) {
  Strings files;
  for (const char* list : {"statistics", "partition-statistics"}) {
    for (const Json& entry : ParseJson(GetText(table.other_members, list, "[]")))
      files.push_back(entry.at("statistics-path"));
  }
  return files;
}

void ForEachFileOf(const Table& table, const std::vector<SnapshotPtr>& snapshots,
                   const std::function<void(const std::string&)>& take,
                   const std::function<void(const Error&)>& on_unreadable) {
  std::mutex mutex;
  const auto concurrently = [&](size_t count, const std::function<void(size_t)>& read) {
    ConcurrentFor(count, ThreadsFor(table.metadata->location), [&](size_t i) {
      try {
        read(i);
      } catch (const Error& error) {
        if (!on_unreadable || error.retryable() || error.kind() == kInterrupted) throw;
        const std::scoped_lock lock(mutex);
        on_unreadable(error);
      }
    });
  };
  std::set<std::string> seen;
  ManifestFiles manifests;
  concurrently(snapshots.size(), [&](size_t i) {
    ManifestFiles listed = ReadManifestList(table, *snapshots[i]);
    const std::scoped_lock lock(mutex);
    if (!snapshots[i]->manifest_list.empty()) take(snapshots[i]->manifest_list);
    for (ManifestFile& manifest : listed) {
      if (seen.insert(manifest.path).second) manifests.push_back(std::move(manifest));
    }
  });
  for (const ManifestFile& manifest : manifests) take(manifest.path);
  concurrently(manifests.size(), [&](size_t i) {
    Strings paths;
    ReadManifest(table, manifests[i], {},
                 [&](ManifestEntry&& entry) { paths.push_back(std::move(entry.file.path)); });
    const std::scoped_lock lock(mutex);
    std::ranges::for_each(paths, take);
  });
}

void PurgeTable(Catalog& catalog, const Table& table) {
  const TableMetadata& metadata = *table.metadata;
  if (!GetFlag(metadata.properties, "gc.enabled", true)) {
    Fail(kInvalid,
         "table '{}' may share its files, as gc.enabled is false; drop it without purging",
         table.name.ToString());
  }
  catalog.CheckWritable(table);
  Strings places;
  for (const std::string& directory : DirectoriesOf(metadata.location, metadata.properties)) {
    if (const auto place = PlaceOf(directory)) places.push_back(*place);
  }
  std::set<std::string> files;
  const auto take = [&](const std::string& file) {
    if (!files.contains(file) && std::ranges::any_of(places, [&](const std::string& place) {
          return IsInside(file, place);
        }))
      files.insert(file);
  };
  ForEachFileOf(table, metadata.snapshots, take, [&](const Error& error) {
    table.runtime->Warn(Format("some files of '{}' stay: {}", table.name.ToString(), error.what()));
  });
  std::ranges::for_each(StatisticsFilesOf(metadata), take);
  for (const MetadataLogEntry& entry : metadata.metadata_log) take(entry.location);
  take(table.metadata_location);
  if (catalog.LoadTable(table.name).metadata->uuid != metadata.uuid)
    Fail(kConflict, "table '{}' was created anew meanwhile", table.name.ToString());
  catalog.DropTable(table.name);
  // A filesystem catalog has deleted these, and a new table may have files of their names by now.
  std::erase_if(files, [&](const std::string& file) {
    return !catalog.Can(Ability::kRenameAndRegister) && file.ends_with(".metadata.json");
  });
  table.storage->TryDelete({files.begin(), files.end()});
}

}  // namespace calve
