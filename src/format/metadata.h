#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/properties.h"
#include "format/schema/layout.h"
#include "format/schema/schema.h"

// The Iceberg spec as values, with their encodings and no I/O. The namespace is inline, since every
// folder uses its names. A table is a tree of files that never change:
//
//   metadata file    TableMetadata: the schemas, partition specs and snapshots
//   manifest list    one for each Snapshot; a ManifestFile for each of its manifests
//   manifest         a ManifestEntry for each of its files
//   data file        rows; or a delete file, which names rows of data files
//
// ParseMetadata reads the root, and Apply (commit.h) makes its next version from a Commit. Pointing
// the catalog at that version is the only step of a write that must be atomic. schema/ has types,
// values, transforms, partition specs and sort orders; manifest/ has manifests and Avro.
//
// A new field of the spec goes into its struct, and into manifest_fields.h or a *_json.cc file. A
// new kind of update goes into commit.h, commit.cc and commit_json.cc.
namespace calve::inline format {

constexpr int kNewestFormatVersion = 3;
constexpr std::string_view kMainBranch = "main";
constexpr std::string_view kWriteKeyProperty = "maestrohub.write-key";

// The rows of the table after one commit.
struct Snapshot {
  int64_t id = 0;
  std::optional<int64_t> parent_id;
  int64_t sequence_number = 0;  // Orders commits, as ids are random. Always 0 in version 1.
  int64_t timestamp_ms = 0;
  std::string manifest_list;
  Strings manifests;  // Early version 1 tables have these instead of a list.
  std::optional<int> schema_id;
  // Version 3 gives each row an id. The snapshot has used `added_rows` ids from `first_row_id`.
  std::optional<int64_t> first_row_id;
  std::optional<int64_t> added_rows;
  std::string write_key;  // The writer's idempotency key, from the summary's kWriteKeyProperty.
  // The whole snapshot as JSON. A table can have thousands, so each is written back as it was read,
  // and its summary is parsed only on request.
  std::string source;

  Properties Summary() const;
};
using SnapshotPtr = std::shared_ptr<const Snapshot>;

// A branch, which commits move on, or a tag. The three limits tell expiry what to keep.
struct SnapshotRef {
  int64_t snapshot_id = 0;
  bool is_branch = true;
  std::optional<int> min_snapshots_to_keep;
  std::optional<int64_t> max_snapshot_age_ms;
  std::optional<int64_t> max_ref_age_ms;

  bool operator==(const SnapshotRef&) const = default;
};

// When a snapshot became the current one, for time travel.
struct SnapshotLogEntry {
  int64_t timestamp_ms;
  int64_t snapshot_id;
};

// An earlier metadata file.
struct MetadataLogEntry {
  int64_t timestamp_ms;
  std::string location;
};

// One version of a table. Once shared it is const: `Apply` makes the next one.
struct TableMetadata {
  int format_version = 2;
  std::string uuid;
  std::string location;
  int64_t last_sequence_number = 0;
  int64_t last_updated_ms = 0;
  int64_t next_row_id = 0;
  int last_column_id = 0;
  int last_partition_id = kFirstPartitionFieldId - 1;
  int current_schema_id = -1;
  int default_spec_id = -1;
  int default_sort_order_id = -1;
  std::vector<Schema> schemas;
  std::vector<PartitionSpec> specs;
  std::vector<SortOrder> sort_orders;
  Properties properties;
  std::vector<SnapshotPtr> snapshots;
  std::map<std::string, SnapshotRef, std::less<>> refs;
  std::vector<SnapshotLogEntry> snapshot_log;
  std::vector<MetadataLogEntry> metadata_log;
  // The JSON of every other member, so that a commit never drops another engine's.
  Properties other_members;

  // These fail for an id that the table lacks.
  const Schema& SchemaById(int id) const;
  const PartitionSpec& SpecById(int id) const;
  const SortOrder& OrderById(int id) const;
  const Schema& CurrentSchema() const { return SchemaById(current_schema_id); }
  const PartitionSpec& DefaultSpec() const { return SpecById(default_spec_id); }
  const SortOrder& DefaultOrder() const { return OrderById(default_sort_order_id); }

  // These give nullptr for what the table lacks.
  const Snapshot* FindSnapshot(int64_t id) const;
  const Snapshot* SnapshotAt(std::string_view ref) const;
  const Snapshot* CurrentSnapshot() const { return SnapshotAt(kMainBranch); }
  // Finds the snapshot with this write key, unless a rollback has taken it off every branch.
  const Snapshot* FindWrite(std::string_view write_key) const;
  // The newest schema that has these columns, which may since have been dropped.
  const Schema* SchemaWithAll(const std::vector<int>& field_ids) const;
  const Schema* SchemaWith(int field_id) const { return SchemaWithAll({field_id}); }

  std::optional<int64_t> SnapshotIdAt(std::string_view ref) const;
  // Returns the snapshots oldest first, since some catalogs list them in no order.
  std::vector<SnapshotPtr> SnapshotsInOrder() const;
  // Returns the snapshot and its unexpired ancestors, newest first.
  std::vector<const Snapshot*> Ancestry(const Snapshot* snapshot) const;

  Fields PartitionType(const PartitionSpec& spec) const;
};

}  // namespace calve::inline format
