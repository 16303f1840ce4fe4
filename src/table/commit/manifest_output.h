#pragma once

#include <map>

#include "format/manifest/manifest_writer.h"
#include "table/commit/change.h"

namespace calve::table {

// A partition spec's id, and whether the entries are delete files. A manifest holds only one kind.
using ManifestKind = std::pair<int, bool>;

int64_t TargetManifestBytes(const TableMetadata& table);

// Totals of the files that a snapshot adds, or of those that it removes, for its summary.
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

// Writes the manifests and manifest list of one attempt. A few files close in the background while
// the next is written, so they are durable only after Close.
class ManifestOutput {
 public:
  ManifestOutput(const Table& table, int64_t snapshot_id,
                 std::function<std::string()> new_location);

  // Adds the entry to the open manifest of its kind, which is finished at the target size.
  void Add(const ManifestEntry& entry);
  // Finishes the open manifests, and returns all that were written since the last call.
  ManifestFiles Flush();

  void Write(const std::string& location, std::string_view bytes);
  void Close();

 private:
  void Finish(ManifestWriter& writer);

  const Table& table_;
  const int64_t snapshot_id_;
  const std::function<std::string()> new_location_;
  const int64_t target_bytes_ = TargetManifestBytes(*table_.metadata);
  std::map<ManifestKind, ManifestWriter> writers_;
  ManifestFiles manifests_;
  std::vector<std::unique_ptr<storage::OutputFile>> closing_;
};

}  // namespace calve::table
