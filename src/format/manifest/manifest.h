#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "format/schema/value.h"

// The records of manifests and manifest lists. manifest_fields.h maps them to the spec's fields.
namespace calve::inline format {

struct ColumnStats {
  int id = 0;
  std::optional<int64_t> bytes;
  std::optional<int64_t> values;  // Nulls and NaNs included.
  std::optional<int64_t> nulls;
  std::optional<int64_t> nans;
  // The bounds are encoded by ToBytes. They ignore nulls and NaNs, and need not occur in the file.
  std::optional<std::string> lower;
  std::optional<std::string> upper;

  bool operator==(const ColumnStats&) const = default;
};

// A delete file names rows by their file and position, or by the values of some columns.
enum class Content { kData = 0, kPositionDeletes = 1, kEqualityDeletes = 2 };

// A data file or a delete file.
struct DataFile {
  Content content = Content::kData;
  std::string path;
  std::string format = "PARQUET";
  int spec_id = 0;
  Values partition;
  int64_t rows = 0;
  int64_t bytes = 0;
  std::vector<ColumnStats> stats;  // In the order of their ids.
  std::optional<std::string> key_metadata;
  std::vector<int64_t> split_offsets;  // Where its row groups start.
  std::vector<int64_t> equality_ids;   // The columns that equality deletes compare.
  std::optional<int64_t> sort_order_id;
  std::optional<int64_t> first_row_id;
  std::optional<std::string> referenced_data_file;  // Set if all deletes are in one data file.
  // Where a deletion vector is within its Puffin file.
  std::optional<int64_t> content_offset;
  std::optional<int64_t> content_size;

  bool IsDeletionVector() const {
    return content_offset.has_value() && content == Content::kPositionDeletes;
  }
  const ColumnStats* StatsOf(int id) const {
    const auto found = std::ranges::lower_bound(stats, id, {}, &ColumnStats::id);
    return found != stats.end() && found->id == id ? &*found : nullptr;
  }

  bool operator==(const DataFile&) const = default;
};
using DataFiles = std::vector<DataFile>;

// What the snapshot that wrote the manifest did to a file. Scans pass over deleted ones.
enum class EntryStatus { kExisting = 0, kAdded = 1, kDeleted = 2 };

// A new entry omits its sequence numbers and inherits them from the manifest list, so a commit that
// loses a race need not write its manifests again. ParseManifest fills them in.
struct ManifestEntry {
  EntryStatus status = EntryStatus::kAdded;
  std::optional<int64_t> snapshot_id;
  // The data sequence number, which a compaction keeps. Position deletes apply to data that is no
  // newer than they are, and equality deletes to older data.
  std::optional<int64_t> sequence_number;
  std::optional<int64_t> file_sequence_number;  // Of the commit that added the file.
  DataFile file;

  bool operator==(const ManifestEntry&) const = default;
};

// The range of one partition field in a manifest, by which a scan can skip the manifest.
struct PartitionSummary {
  bool contains_null = false;
  std::optional<bool> contains_nan;
  std::optional<std::string> lower;
  std::optional<std::string> upper;
};

// A manifest, as its list describes it. Its files are of one spec, and all data or all deletes.
struct ManifestFile {
  // Version 1 may leave the counts out.
  struct Count {
    std::optional<int64_t> files;
    std::optional<int64_t> rows;
  };

  std::string path;
  int64_t bytes = 0;
  int spec_id = 0;
  bool holds_deletes = false;
  int64_t sequence_number = 0;
  std::optional<int64_t> min_sequence_number;  // Absent until the commit, if all entries inherit.
  int64_t added_snapshot_id = 0;
  Count added;
  Count existing;
  Count deleted;
  std::vector<PartitionSummary> partitions;
  std::optional<std::string> key_metadata;
  std::optional<int64_t> first_row_id;

  bool MayHaveLiveFiles() const { return added.files != 0 || existing.files != 0; }
};
using ManifestFiles = std::vector<ManifestFile>;

}  // namespace calve::inline format
