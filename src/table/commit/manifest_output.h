#pragma once

#include <map>

#include "format/manifest/manifest_writer.h"
#include "table/commit/change.h"

namespace calve::table {

// A spec's id, and whether it is for delete files. A manifest holds one kind of entries.
using ManifestKind = std::pair<int, bool>;

int64_t TargetManifestBytes(const TableMetadata& table);

// The files that a snapshot adds, or those that it removes.
struct FileCounts {
  void Add(const DataFile& file);
  void Add(const FileCounts& other);

  int64_t data_files = 0;
  int64_t delete_files = 0;
  int64_t records = 0;
  int64_t bytes = 0;
  int64_t position_deletes = 0;
  int64_t equality_deletes = 0;
};

// Writes the files of one attempt. A few become durable side by side, while the next is made.
class ManifestOutput {
 public:
  ManifestOutput(const Table& table, int64_t snapshot_id,
                 std::function<std::string()> new_location);

  // Goes to a manifest of its kind. Another is started at the target size.
  void Add(const ManifestEntry& entry);
  // The manifests of the entries since the last call.
  ManifestFiles Flush();

  void Write(const std::string& location, std::string_view bytes);
  void Close();

 private:
  void Finish(ManifestWriter& writer);

  const Table& table_;
  const int64_t snapshot_id_;
  const std::function<std::string()> new_location_;
  const int64_t target_bytes_;
  std::map<ManifestKind, ManifestWriter> writers_;
  ManifestFiles manifests_;
  std::vector<std::unique_ptr<storage::OutputFile>> closing_;
};

}  // namespace calve::table
