#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "format/metadata.h"

// A commit as the REST protocol has it: updates, and the requirements that their writer relied on.
// It applies to any version of the table that meets the requirements. All catalogs take it.
namespace calve::inline format {

// There is no such table yet.
struct AssertCreate {
  bool operator==(const AssertCreate&) const = default;
};
// The table has not been replaced by a new one of the same name.
struct AssertTableUuid {
  std::string uuid;
  bool operator==(const AssertTableUuid&) const = default;
};
// The branch or tag has not moved. Without an id, it must not exist.
struct AssertRef {
  std::string name;
  std::optional<int64_t> snapshot_id;
  bool operator==(const AssertRef&) const = default;
};
// One of the table's ids and counters has this value.
struct AssertId {
  int TableMetadata::* member;
  int value;
  bool operator==(const AssertId&) const = default;
};

// An id that AssertId can check, with its names in the protocol and in messages.
struct AssertableId {
  int TableMetadata::* member;
  const char* name;
  const char* description;
};
constexpr std::array<AssertableId, 5> kAssertableIds = {{
    {&TableMetadata::last_column_id, "last-assigned-field-id", "last assigned field id"},
    {&TableMetadata::current_schema_id, "current-schema-id", "current schema"},
    {&TableMetadata::last_partition_id, "last-assigned-partition-id", "last assigned partition id"},
    {&TableMetadata::default_spec_id, "default-spec-id", "default partition spec"},
    {&TableMetadata::default_sort_order_id, "default-sort-order-id", "default sort order"},
}};

using Requirement = std::variant<AssertCreate, AssertTableUuid, AssertRef, AssertId>;

// As the id of a schema, spec or sort order, this means the one that the same commit added last.
constexpr int kLastAdded = -1;

struct AssignUuid {
  std::string uuid;
};
struct UpgradeFormatVersion {
  int version;
};
struct SetLocation {
  std::string location;
};
struct AddSchema {
  Schema schema;
};
struct SetCurrentSchema {
  int id = kLastAdded;
};
struct AddSpec {
  PartitionSpec spec;
};
struct SetDefaultSpec {
  int id = kLastAdded;
};
struct AddSortOrder {
  SortOrder order;
};
struct SetDefaultSortOrder {
  int id = kLastAdded;
};
struct SetProperties {
  Properties updates;
};
// Readers see the snapshot only once a ref points to it.
struct AddSnapshot {
  SnapshotPtr snapshot;
};
struct SetSnapshotRef {
  std::string name;
  SnapshotRef ref;
};

struct RemoveProperties {
  Strings keys;
};
// Also removes the refs and statistics of these snapshots.
struct RemoveSnapshots {
  std::vector<int64_t> ids;
};
struct RemoveSnapshotRef {
  std::string name;
};
struct RemoveSchemas {
  std::vector<int> ids;
};
struct RemoveSpecs {
  std::vector<int> ids;
};
// Sets or removes an entry of a list that calve keeps but does not use, such as "statistics".
struct EditList {
  std::string list;
  std::string key_member;
  // `key` and `entry` are JSON text. An empty `entry` removes the entry with that key.
  std::string key;
  std::string entry;
};

using Update =
    std::variant<AssignUuid, UpgradeFormatVersion, SetLocation, AddSchema, SetCurrentSchema,
                 AddSpec, SetDefaultSpec, AddSortOrder, SetDefaultSortOrder, SetProperties,
                 AddSnapshot, SetSnapshotRef, RemoveProperties, RemoveSnapshots, RemoveSnapshotRef,
                 RemoveSchemas, RemoveSpecs, EditList>;

struct Commit {
  std::vector<Requirement> requirements;
  std::vector<Update> updates;
};

// Describes the first requirement that fails, in the words that Java's clients expect, or gives "".
std::string FailedRequirement(const TableMetadata* base, const Commit& commit);

// The metadata after a commit. `base` is nullptr if there is no table. A requirement that does not
// hold is a kConflict.
TableMetadata Apply(const TableMetadata* base, const Commit& commit, int64_t now_ms);

}  // namespace calve::inline format
