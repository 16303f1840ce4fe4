#include "table/read/reachable.h"

#include <mutex>

#include "base/json.h"
#include "base/threads/threads.h"
#include "table/read/manifests.h"

namespace calve::table {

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

void CheckHeads(const Table& table) {
  for (const auto& [name, ref] : table.metadata->refs) {
    const Snapshot* head = table.metadata->FindSnapshot(ref.snapshot_id);
    if (head != nullptr && ref.is_branch) ReadManifestList(table, *head, IfMaybeTruncated::kFail);
  }
}

void ForEachFileOf(const Table& table, const std::vector<SnapshotPtr>& snapshots,
                   const std::function<void(const std::string&, int64_t)>& take,
                   const std::function<void(const Error&)>& on_unreadable) {
  std::mutex mutex;
  const auto concurrently = [&](size_t count, const std::function<void(size_t)>& read) {
    ConcurrentFor(count, storage::ThreadsFor(table.metadata->location), [&](size_t i) {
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
    if (!snapshots[i]->manifest_list.empty()) take(snapshots[i]->manifest_list, 0);
    for (ManifestFile& manifest : listed) {
      if (seen.insert(manifest.path).second) manifests.push_back(std::move(manifest));
    }
  });
  for (const ManifestFile& manifest : manifests) take(manifest.path, manifest.bytes);
  concurrently(manifests.size(), [&](size_t i) {
    std::vector<std::pair<std::string, int64_t>> files;
    ReadManifest(table, manifests[i], {}, [&](ManifestEntry&& entry) {
      files.emplace_back(std::move(entry.file.path), entry.file.bytes);
    });
    const std::scoped_lock lock(mutex);
    for (const auto& [path, bytes] : files) take(path, bytes);
  });
  for (const std::string& file : StatisticsFilesOf(*table.metadata)) take(file, 0);
}

}  // namespace calve::table
