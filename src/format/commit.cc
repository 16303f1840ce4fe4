#include "format/commit.h"

#include <algorithm>

#include "base/overloaded.h"

namespace calve {
namespace {

bool Holds(const Requirement& requirement, const TableMetadata* base) {
  if (base == nullptr) {
    const auto* ref = std::get_if<AssertRef>(&requirement);
    return std::holds_alternative<AssertCreate>(requirement) ||
           (ref != nullptr && !ref->snapshot_id);
  }
  return std::visit(
      Overloaded{[](const AssertCreate&) { return false; },
                 [&](const AssertTableUuid& r) { return EqualsIgnoringCase(r.uuid, base->uuid); },
                 [&](const AssertId& r) { return base->*r.member == r.value; },
                 [&](const AssertRef& r) {
                   const auto ref = base->refs.find(r.name);
                   return ref == base->refs.end() ? !r.snapshot_id
                                                  : ref->second.snapshot_id == r.snapshot_id;
                 }},
      requirement);
}

// Adds a schema, spec or order unless the table has its equal, and returns the id.
template <class T, class Equal>
int Intern(std::vector<T>& all, T item, int lowest_id, const Equal& equal) {
  item.id = lowest_id;
  for (const T& existing : all) {
    if (equal(existing)) return existing.id;
    item.id = std::max(item.id, existing.id + 1);
  }
  all.push_back(std::move(item));
  return all.back().id;
}

struct Updater {
  TableMetadata& table;
  bool creating;
  int added_schema = kLastAdded;
  int added_spec = kLastAdded;
  int added_order = kLastAdded;

  void operator()(const AssignUuid& update) { table.uuid = update.uuid; }

  void operator()(const SetLocation& update) { table.location = update.location; }

  void operator()(const UpgradeFormatVersion& update) {
    const int oldest = creating ? 1 : table.format_version;
    if (update.version < oldest || update.version > kNewestFormatVersion) {
      Fail(kInvalid, "the format version must be from {} to {}, not {}", oldest,
           kNewestFormatVersion, update.version);
    }
    table.format_version = update.version;
  }

  void operator()(const AddSchema& update) {
    const Schema& schema = update.schema;
    table.last_column_id = std::max(table.last_column_id, HighestId(schema.fields));
    added_schema = Intern(table.schemas, schema, 0, [&](const Schema& other) {
      return other.fields == schema.fields &&
             other.identifier_field_ids == schema.identifier_field_ids;
    });
  }

  void operator()(const AddSpec& update) {
    for (const PartitionField& field : update.spec.fields) {
      table.last_partition_id = std::max(table.last_partition_id, field.id);
    }
    added_spec = Intern(table.specs, update.spec, 0, [&](const PartitionSpec& other) {
      return other.fields == update.spec.fields;
    });
  }

  void operator()(const AddSortOrder& update) {
    if (update.order.fields.empty() && std::ranges::count(table.sort_orders, SortOrder{}) == 0) {
      table.sort_orders.emplace_back();
    }
    added_order = Intern(table.sort_orders, update.order, 1, [&](const SortOrder& other) {
      return other.fields == update.order.fields;
    });
  }

  void operator()(const SetCurrentSchema& update) {
    table.current_schema_id =
        table.SchemaById(update.id == kLastAdded ? added_schema : update.id).id;
  }

  void operator()(const SetDefaultSpec& update) {
    table.default_spec_id = table.SpecById(update.id == kLastAdded ? added_spec : update.id).id;
  }

  void operator()(const SetDefaultSortOrder& update) {
    table.default_sort_order_id =
        table.OrderById(update.id == kLastAdded ? added_order : update.id).id;
  }

  void operator()(const SetProperties& update) {
    table.properties = Overlay(table.properties, update.updates);
  }

  void operator()(const AddSnapshot& update) {
    const Snapshot& snapshot = *update.snapshot;
    if (table.FindSnapshot(snapshot.id) != nullptr ||
        (table.format_version >= 2 && snapshot.sequence_number <= table.last_sequence_number) ||
        (table.format_version >= 3 && snapshot.first_row_id < table.next_row_id)) {
      Fail(kConflict, "snapshot {} was made for an earlier version of the table", snapshot.id);
    }
    if (table.format_version >= 3) {
      table.next_row_id = snapshot.first_row_id.value_or(0) + snapshot.added_rows.value_or(0);
    }
    table.last_sequence_number = snapshot.sequence_number;
    table.last_updated_ms = snapshot.timestamp_ms;
    table.snapshots.push_back(update.snapshot);
  }

  void operator()(const SetSnapshotRef& update) {
    const int64_t id = update.ref.snapshot_id;
    if (table.FindSnapshot(id) == nullptr) Fail(kInvalid, "the table has no snapshot {}", id);
    const Snapshot* current = table.CurrentSnapshot();
    if (update.name == kMainBranch && (current == nullptr || current->id != id)) {
      table.snapshot_log.push_back({.timestamp_ms = table.last_updated_ms, .snapshot_id = id});
    }
    table.refs[update.name] = update.ref;
  }
};

}  // namespace

TableMetadata Apply(const TableMetadata* base, const Commit& commit, int64_t now_ms) {
  for (const Requirement& requirement : commit.requirements) {
    if (!Holds(requirement, base)) Fail(kConflict, "another writer changed the table first");
  }
  TableMetadata next = base != nullptr ? *base : TableMetadata{};
  // Java refuses a table whose log runs backwards, as writers' clocks could make it.
  next.last_updated_ms = std::max(now_ms, next.last_updated_ms);
  Updater updater{.table = next, .creating = base == nullptr};
  for (const Update& update : commit.updates) std::visit(updater, update);
  return next;
}

}  // namespace calve
