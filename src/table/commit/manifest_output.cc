#include "table/commit/manifest_output.h"

#include "table/read/manifests.h"

namespace calve::table {

int64_t TargetManifestBytes(const TableMetadata& table) {
  return GetInteger(table.properties, "commit.manifest.target-size-bytes", 8 * kMiB);
}

void FileCounts::Add(const DataFile& file) {
  ++(file.content == Content::kData ? data_files : delete_files);
  if (file.content == Content::kData) records += file.rows;
  if (file.content == Content::kPositionDeletes) position_deletes += file.rows;
  if (file.content == Content::kEqualityDeletes) equality_deletes += file.rows;
  bytes += StoredBytesOf(file);
}

void FileCounts::Add(const FileCounts& other) {
  data_files += other.data_files;
  delete_files += other.delete_files;
  records += other.records;
  bytes += other.bytes;
  position_deletes += other.position_deletes;
  equality_deletes += other.equality_deletes;
}

ManifestOutput::ManifestOutput(const Table& table, int64_t snapshot_id,
                               std::function<std::string()> new_location)
    : table_(table), snapshot_id_(snapshot_id), new_location_(std::move(new_location)) {}

void ManifestOutput::Add(const ManifestEntry& entry) {
  const ManifestKind kind(entry.file.spec_id, entry.file.content != Content::kData);
  auto writer = writers_.find(kind);
  if (writer == writers_.end()) {
    const ManifestFile manifest{.path = new_location_(),
                                .spec_id = kind.first,
                                .holds_deletes = kind.second,
                                .added_snapshot_id = snapshot_id_};
    writer = writers_.try_emplace(kind, *table_.metadata, manifest).first;
  }
  writer->second.Add(entry);
  if (std::cmp_greater_equal(writer->second.size(), target_bytes_))
    Finish(writers_.extract(writer).mapped());
}

ManifestFiles ManifestOutput::Flush() {
  for (auto& [kind, writer] : std::exchange(writers_, {})) Finish(writer);
  return std::exchange(manifests_, {});
}

void ManifestOutput::Write(const std::string& location, std::string_view bytes) {
  constexpr size_t kMostClosing = 8;
  if (closing_.size() == kMostClosing) Close();
  storage::OutputFile& file = *closing_.emplace_back(table_.storage->Create(location));
  file.Write(bytes);
  file.StartClosing();
}

void ManifestOutput::Close() {
  for (const std::unique_ptr<storage::OutputFile>& file : std::exchange(closing_, {}))
    file->Close();
}

void ManifestOutput::Finish(ManifestWriter& writer) {
  auto [bytes, manifest] = writer.Finish();
  Write(manifest.path, bytes);
  manifests_.push_back(std::move(manifest));
}

}  // namespace calve::table
