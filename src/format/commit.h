#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "format/metadata.h"

// A commit as the REST protocol spells it: updates, and what their writer relied on. They apply to
// any version of the table that still meets those requirements. Every catalog takes these.
namespace calve::inline format {

// There is no such table yet.
struct AssertCreate {
  bool operator==(const AssertCreate&) const = default;
};
// It is still the same table, and not a new one of its name.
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

// Those that can be asserted, with their names in the protocol and in messages.
struct AssertableId {
  int TableMetadata::* member;
  const char* name;
  const char* words;
};
constexpr std::array<AssertableId, 5> kAssertableIds = {{
    {&TableMetadata::last_column_id, "last-assigned-field-id", "last assigned field id"},
    {&TableMetadata::current_schema_id, "current-schema-id", "current schema"},
    {&TableMetadata::last_partition_id, "last-assigned-partition-id", "last assigned partition id"},
    {&TableMetadata::default_spec_id, "default-spec-id", "default partition spec"},
    {&TableMetadata::default_sort_order_id, "default-sort-order-id", "default sort order"},
}};

using Requirement = std::variant<AssertCreate, AssertTableUuid, AssertRef, AssertId>;

// In the updates that choose a schema, spec or order: the one that this commit added.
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
// Readers see it only once a ref is set to it.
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
  // These two are JSON. Without an entry it is removed.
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

// What no longer holds of the requirements, if anything, in the words that Java's clients expect.
std::string FailedRequirement(const TableMetadata* base, const Commit& commit);

// The metadata after a commit. `base` is nullptr if there is no table. A requirement that does not
// hold is a kConflict.
TableMetadata Apply(const TableMetadata* base, const Commit& commit, int64_t now_ms);

}  // namespace calve::inline format
