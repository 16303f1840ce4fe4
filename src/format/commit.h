#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "format/metadata.h"

// A commit as the REST protocol spells it. Every catalog takes these.
namespace calve {

struct AssertCreate {
  bool operator==(const AssertCreate&) const = default;
};
struct AssertTableUuid {
  std::string uuid;
  bool operator==(const AssertTableUuid&) const = default;
};
// Without an id, the ref must not exist.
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

}  // namespace calve
