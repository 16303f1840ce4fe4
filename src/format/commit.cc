#include "format/commit.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/json.h"

namespace calve::inline format {
namespace {

constexpr const char* kNoTable = "table does not exist";

// Each overload says why its requirement fails, or returns "" if it holds.
std::string Failure(const AssertCreate&, const TableMetadata* base) {
  return base == nullptr ? "" : "table already exists";
}

std::string Failure(const AssertTableUuid& wanted, const TableMetadata* base) {
  if (base == nullptr) return kNoTable;
  return EqualsIgnoringCase(wanted.uuid, base->uuid) ? "" : "UUID does not match";
}

std::string Failure(const AssertRef& wanted, const TableMetadata* base) {
  if (base == nullptr) return wanted.snapshot_id ? kNoTable : "";
  if (base->SnapshotIdAt(wanted.name) == wanted.snapshot_id) return "";
  return Format("branch or tag {} has changed", wanted.name);
}

std::string Failure(const AssertId& wanted, const TableMetadata* base) {
  if (base == nullptr) return kNoTable;
  if (base->*wanted.member == wanted.value) return "";
  return Format(
      "{} changed",
      std::ranges::find(kAssertableIds, wanted.member, &AssertableId::member)->description);
}

// Adds a schema, spec or order unless the table has its equal, and returns the id.
template <class T, class Equal>
int Intern(std::vector<T>& all, T item, int lowest_id, const Equal& equal) {
  item.id = lowest_id;
  for (const T& existing : all) {
    if (equal(existing)) return existing.id;
    item.id = std::max(item.id, CheckedIncrement(existing.id));
  }
  all.push_back(std::move(item));
  return all.back().id;
}

template <class T>
void RemoveUnused(std::vector<T>& all, const std::vector<int>& ids, int in_use, const char* what) {
  if (std::ranges::count(ids, in_use) > 0) Fail(kInvalid, "the current {} cannot be removed", what);
  std::erase_if(all, [&](const T& item) { return std::ranges::count(ids, item.id) > 0; });
}

// Applies the updates of one commit, in their order.
struct Updater {
  TableMetadata& table;
  bool creating;
  int64_t earliest_ms;
  int added_schema = kLastAdded;
  int added_spec = kLastAdded;
  int added_order = kLastAdded;
  std::set<int64_t> added_snapshots;

  void operator()(const AssignUuid& update) {
    if (!creating && !table.uuid.empty() && !EqualsIgnoringCase(table.uuid, update.uuid))
      Fail(kInvalid, "a table's UUID cannot change");
    table.uuid = update.uuid;
  }

  void operator()(const SetLocation& update) { table.location = update.location; }

  void operator()(const UpgradeFormatVersion& update) {
    const int oldest = creating ? 1 : table.format_version;
    if (update.version < oldest || update.version > kNewestFormatVersion) {
      Fail(kInvalid, "the format version must be from {} to {}, not {}", oldest,
           kNewestFormatVersion, update.version);
    }
    if (!creating && update.version > table.format_version && table.uuid.empty())
      Fail(kUnsupported, "the table has no UUID, which format version {} needs", update.version);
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
    const auto meaning = [](const PartitionField& f) {
      return std::tie(f.source_id, f.transform, f.name);
    };
    added_spec = Intern(table.specs, update.spec, 0, [&](const PartitionSpec& other) {
      return std::ranges::equal(other.fields, update.spec.fields, {}, meaning, meaning);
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
    const bool has_row_ids = table.format_version >= 3;
    const bool reuses_number = table.format_version >= 2 && snapshot.parent_id &&
                               snapshot.sequence_number <= table.last_sequence_number;
    const bool reuses_row_ids = has_row_ids && snapshot.first_row_id < table.next_row_id;
    if (table.FindSnapshot(snapshot.id) != nullptr || reuses_number || reuses_row_ids)
      Fail(kConflict, "snapshot {} was made for an earlier version of the table", snapshot.id);
    if (has_row_ids &&
        (!snapshot.added_rows || __builtin_add_overflow(snapshot.first_row_id.value_or(0),
                                                        *snapshot.added_rows, &table.next_row_id)))
      Fail(kInvalid, "snapshot {} needs added-rows, and row ids within 64 bits", snapshot.id);
    table.last_sequence_number = std::max(table.last_sequence_number, snapshot.sequence_number);
    table.last_updated_ms = std::max(snapshot.timestamp_ms, earliest_ms);
    added_snapshots.insert(snapshot.id);
    table.snapshots.push_back(update.snapshot);
  }

  void operator()(const SetSnapshotRef& update) {
    const int64_t id = update.ref.snapshot_id;
    if (table.FindSnapshot(id) == nullptr) Fail(kInvalid, "the table has no snapshot {}", id);
    if (update.name == kMainBranch && !update.ref.is_branch) Fail(kInvalid, "main cannot be a tag");
    const Snapshot* current = table.CurrentSnapshot();
    if (update.name == kMainBranch && (current == nullptr || current->id != id)) {
      // A snapshot that is added and replaced in one commit was never current, so it is not logged.
      if (current != nullptr && added_snapshots.contains(current->id) &&
          !table.snapshot_log.empty())
        table.snapshot_log.pop_back();
      table.snapshot_log.push_back({.timestamp_ms = table.last_updated_ms, .snapshot_id = id});
    }
    table.refs[update.name] = update.ref;
  }

  void operator()(const RemoveProperties& update) {
    for (const std::string& key : update.keys) table.properties.erase(key);
  }

  void operator()(const RemoveSnapshotRef& update) { table.refs.erase(update.name); }

  void operator()(const RemoveSnapshots& update) {
    const std::set<int64_t> ids(update.ids.begin(), update.ids.end());
    std::erase_if(table.snapshots, [&](const SnapshotPtr& s) { return ids.contains(s->id); });
    std::erase_if(table.refs,
                  [&](const auto& ref) { return ids.contains(ref.second.snapshot_id); });
    // A gap in the log would make time travel find the wrong snapshot, so earlier entries go too.
    auto& log = table.snapshot_log;
    const auto last_gone = std::find_if(log.rbegin(), log.rend(), [&](const SnapshotLogEntry& e) {
      return ids.contains(e.snapshot_id);
    });
    log.erase(log.begin(), last_gone.base());
    for (const char* list : {"statistics", "partition-statistics"}) {
      EraseFrom(list,
                [&](const Json& e) { return ids.contains(e.value("snapshot-id", int64_t{-1})); });
    }
  }

  void operator()(const RemoveSchemas& update) {
    RemoveUnused(table.schemas, update.ids, table.current_schema_id, "schema");
  }

  void operator()(const RemoveSpecs& update) {
    RemoveUnused(table.specs, update.ids, table.default_spec_id, "partition spec");
  }

  void operator()(const EditList& update) {
    const Json key = ParseJson(update.key);
    const auto has_key = [&](const Json& e) { return Items(e, update.key_member) == key; };
    // Files may be encrypted with the key that has this id, so a new one does not replace it.
    const bool only_adds = update.list == "encryption-keys" && !update.entry.empty();
    Json kept = EraseFrom(update.list, [&](const Json& e) { return !only_adds && has_key(e); });
    if (update.entry.empty() || std::ranges::any_of(kept, has_key)) return;
    kept.push_back(ParseJson(update.entry));
    table.other_members[update.list] = SerializeJson(kept);
  }

  // Returns what is left of the list.
  Json EraseFrom(const std::string& list, const std::function<bool(const Json&)>& goes) {
    Json kept = Json::array();
    if (!table.other_members.contains(list)) return kept;
    for (const Json& entry : ParseJson(table.other_members[list])) {
      if (!goes(entry)) kept.push_back(entry);
    }
    table.other_members[list] = SerializeJson(kept);
    return kept;
  }
};

}  // namespace

std::string FailedRequirement(const TableMetadata* base, const Commit& commit) {
  for (const Requirement& requirement : commit.requirements) {
    std::string failure = std::visit([&](const auto& r) { return Failure(r, base); }, requirement);
    if (!failure.empty()) return failure;
  }
  return "";
}

TableMetadata Apply(const TableMetadata* base, const Commit& commit, int64_t now_ms) {
  if (!FailedRequirement(base, commit).empty())
    Fail(kConflict, "another writer changed the table first");
  TableMetadata next = base != nullptr ? *base : TableMetadata{};
  // Java refuses a table whose log runs backwards, as writers' clocks could make it.
  next.last_updated_ms = std::max(now_ms, next.last_updated_ms);
  Updater updater{.table = next,
                  .creating = base == nullptr,
                  .earliest_ms = base != nullptr ? base->last_updated_ms : 0};
  for (const Update& update : commit.updates) std::visit(updater, update);
  return next;
}

}  // namespace calve::inline format
