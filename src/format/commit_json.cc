#include "format/commit_json.h"

#include <algorithm>
#include <array>
#include <tuple>

#include "base/json.h"
#include "format/metadata_json.h"
#include "format/schema/schema_json.h"

namespace calve::inline format {
namespace {

// An update that has one member is {"action": ACTION, MEMBER: value}.
template <class OneUpdate>
struct Spelling {
  const char* action;
  const char* member;
};

constexpr std::tuple kSpellings = {
    Spelling<AssignUuid>{"assign-uuid", "uuid"},
    Spelling<UpgradeFormatVersion>{"upgrade-format-version", "format-version"},
    Spelling<SetLocation>{"set-location", "location"},
    Spelling<AddSchema>{"add-schema", "schema"},
    Spelling<SetCurrentSchema>{"set-current-schema", "schema-id"},
    Spelling<RemoveSchemas>{"remove-schemas", "schema-ids"},
    Spelling<AddSpec>{"add-spec", "spec"},
    Spelling<SetDefaultSpec>{"set-default-spec", "spec-id"},
    Spelling<RemoveSpecs>{"remove-partition-specs", "spec-ids"},
    Spelling<AddSortOrder>{"add-sort-order", "sort-order"},
    Spelling<SetDefaultSortOrder>{"set-default-sort-order", "sort-order-id"},
    Spelling<SetProperties>{"set-properties", "updates"},
    Spelling<RemoveProperties>{"remove-properties", "removals"},
    Spelling<AddSnapshot>{"add-snapshot", "snapshot"},
    Spelling<RemoveSnapshots>{"remove-snapshots", "snapshot-ids"},
    Spelling<RemoveSnapshotRef>{"remove-snapshot-ref", "ref-name"},
};

// Names an EditList's updates: "SET-ENTRY" has the member ENTRY, "remove-ENTRY" the member KEY.
struct ListActions {
  std::string_view list;
  const char* set;
  const char* entry;
  const char* key;
};

constexpr std::array<ListActions, 3> kLists = {{
    {"statistics", "set", "statistics", "snapshot-id"},
    {"partition-statistics", "set", "partition-statistics", "snapshot-id"},
    {"encryption-keys", "add", "encryption-key", "key-id"},
}};

Json RequirementJson(const AssertCreate&) { return {{"type", "assert-create"}}; }

Json RequirementJson(const AssertTableUuid& wanted) {
  return {{"type", "assert-table-uuid"}, {"uuid", wanted.uuid}};
}

Json RequirementJson(const AssertRef& wanted) {
  return {{"type", "assert-ref-snapshot-id"},
          {"ref", wanted.name},
          {"snapshot-id", wanted.snapshot_id ? Json(*wanted.snapshot_id) : Json()}};
}

Json RequirementJson(const AssertId& wanted) {
  const char* name = std::ranges::find(kAssertableIds, wanted.member, &AssertableId::member)->name;
  return {{"type", Format("assert-{}", name)}, {name, wanted.value}};
}

Requirement RequirementFrom(const Json& json) {
  const std::string type = json.at("type");
  if (type == "assert-create") return AssertCreate{};
  if (type == "assert-table-uuid") return AssertTableUuid{json.at("uuid")};
  if (type == "assert-ref-snapshot-id")
    return AssertRef{json.at("ref"), Optional<int64_t>(json, "snapshot-id")};
  for (const AssertableId& id : kAssertableIds) {
    if (type == Format("assert-{}", id.name)) return AssertId{id.member, json.at(id.name)};
  }
  Fail(kInvalid, "there is no requirement '{}'", type);
}

Json MemberJson(const auto& plain) { return plain; }
Json MemberJson(const Schema& schema) { return ToJson(schema); }
Json MemberJson(const PartitionSpec& spec) { return ToJson(spec); }
Json MemberJson(const SnapshotPtr& snapshot) { return ParseJson(snapshot->source); }

// The server chooses the id, but Java insists that 0 means unsorted.
Json MemberJson(SortOrder order) {
  order.id = order.fields.empty() ? 0 : std::max(order.id, 1);
  return ToJson(order);
}

template <class OneUpdate>
Json UpdateJson(const OneUpdate& update) {
  const auto& [action, member] = std::get<Spelling<OneUpdate>>(kSpellings);
  const auto& [value] = update;
  return {{"action", action}, {member, MemberJson(value)}};
}

Json UpdateJson(const SetSnapshotRef& update) {
  Json json = ToJson(update.ref);
  json.update({{"action", "set-snapshot-ref"}, {"ref-name", update.name}});
  return json;
}

Json UpdateJson(const EditList& update) {
  const auto& [list, set, entry, key] = *std::ranges::find(kLists, update.list, &ListActions::list);
  if (update.entry.empty())
    return {{"action", Format("remove-{}", entry)}, {key, ParseJson(update.key)}};
  return {{"action", Format("{}-{}", set, entry)}, {entry, ParseJson(update.entry)}};
}

void ReadMember(const Json& json, auto& plain) { json.get_to(plain); }
void ReadMember(const Json& json, Schema& schema) { schema = SchemaFromJson(json); }
void ReadMember(const Json& json, PartitionSpec& spec) { spec = SpecFromJson(json); }
void ReadMember(const Json& json, SortOrder& order) { order = OrderFromJson(json); }
void ReadMember(const Json& json, Properties& properties) { properties = ToProperties(json); }

void ReadMember(const Json& json, SnapshotPtr& snapshot) {
  if (!json.at("snapshot-id").is_number_integer() || !json.at("timestamp-ms").is_number_integer())
    Fail(kInvalid, "a snapshot needs a snapshot-id and a timestamp-ms");
  snapshot = ParseSnapshot(SerializeJson(json));
}

Update UpdateFrom(const Json& json) {
  const std::string action = json.at("action");
  if (action == "set-snapshot-ref") return SetSnapshotRef{json.at("ref-name"), RefFromJson(json)};
  for (const auto& [list, set, entry, key] : kLists) {
    if (action == Format("remove-{}", entry))
      return EditList{std::string(list), key, SerializeJson(json.at(key))};
    if (action == Format("{}-{}", set, entry))
      return EditList{std::string(list), key, SerializeJson(json.at(entry).at(key)),
                      SerializeJson(json.at(entry))};
  }
  Update update;
  const auto read = [&]<class OneUpdate>(const Spelling<OneUpdate>& spelling) {
    if (action != spelling.action) return false;
    auto& [value] = update.emplace<OneUpdate>();
    ReadMember(json.at(spelling.member), value);
    return true;
  };
  if (!std::apply([&](const auto&... spellings) { return (read(spellings) || ...); }, kSpellings))
    Fail(kInvalid, "there is no update '{}'", action);
  return update;
}

}  // namespace

Json ToJson(const Commit& commit, int last_column_id) {
  Json json = {{"requirements", Json::array()}, {"updates", Json::array()}};
  for (const Requirement& requirement : commit.requirements)
    json["requirements"].push_back(
        std::visit([](const auto& r) { return RequirementJson(r); }, requirement));
  for (const Update& update : commit.updates) {
    json["updates"].push_back(std::visit([](const auto& u) { return UpdateJson(u); }, update));
    // The protocol has deprecated this member, but Nessie and older servers require it.
    if (const auto* added = std::get_if<AddSchema>(&update)) {
      last_column_id = std::max(last_column_id, HighestId(added->schema.fields));
      json["updates"].back()["last-column-id"] = last_column_id;
    }
  }
  return json;
}

Commit CommitFromJson(const Json& json) {
  Commit commit;
  for (const Json& each : Items(json, "requirements"))
    commit.requirements.push_back(RequirementFrom(each));
  for (const Json& each : Items(json, "updates")) commit.updates.push_back(UpdateFrom(each));
  return commit;
}

}  // namespace calve::inline format
