#include "format/commit_json.h"

#include <algorithm>
#include <array>

#include "base/json.h"
#include "base/overloaded.h"
#include "format/metadata_json.h"
#include "format/schema_json.h"

namespace calve {
namespace {

// The requirement is "assert-NAME", and has the member NAME.
struct IdName {
  int TableMetadata::* member;
  const char* name;
};

constexpr std::array<IdName, 5> kIds = {{
    {&TableMetadata::last_column_id, "last-assigned-field-id"},
    {&TableMetadata::current_schema_id, "current-schema-id"},
    {&TableMetadata::last_partition_id, "last-assigned-partition-id"},
    {&TableMetadata::default_spec_id, "default-spec-id"},
    {&TableMetadata::default_sort_order_id, "default-sort-order-id"},
}};

// The updates are "SET-ENTRY" with the member ENTRY, and "remove-ENTRY" with the key.
struct ListName {
  std::string_view list;
  const char* set;
  const char* entry;
  const char* key;
};

constexpr std::array<ListName, 3> kLists = {{
    {"statistics", "set", "statistics", "snapshot-id"},
    {"partition-statistics", "set", "partition-statistics", "snapshot-id"},
    {"encryption-keys", "add", "encryption-key", "key-id"},
}};

Json RequirementJson(const Requirement& requirement) {
  return std::visit(
      Overloaded{[](const AssertCreate&) { return Json{{"type", "assert-create"}}; },
                 [](const AssertTableUuid& r) {
                   return Json{{"type", "assert-table-uuid"}, {"uuid", r.uuid}};
                 },
                 [](const AssertRef& r) {
                   return Json{{"type", "assert-ref-snapshot-id"},
                               {"ref", r.name},
                               {"snapshot-id", r.snapshot_id ? Json(*r.snapshot_id) : Json()}};
                 },
                 [](const AssertId& r) {
                   const char* name = std::ranges::find(kIds, r.member, &IdName::member)->name;
                   return Json{{"type", Format("assert-{}", name)}, {name, r.value}};
                 }},
      requirement);
}

Json Action(const std::string& action, const char* member, Json value) {
  return {{"action", action}, {member, std::move(value)}};
}

struct UpdateJson {
  Json operator()(const AssignUuid& u) { return Action("assign-uuid", "uuid", u.uuid); }
  Json operator()(const UpgradeFormatVersion& u) {
    return Action("upgrade-format-version", "format-version", u.version);
  }
  Json operator()(const SetLocation& u) { return Action("set-location", "location", u.location); }
  Json operator()(const AddSchema& u) { return Action("add-schema", "schema", ToJson(u.schema)); }
  Json operator()(const SetCurrentSchema& u) {
    return Action("set-current-schema", "schema-id", u.id);
  }
  Json operator()(const AddSpec& u) { return Action("add-spec", "spec", ToJson(u.spec)); }
  Json operator()(const SetDefaultSpec& u) { return Action("set-default-spec", "spec-id", u.id); }
  Json operator()(const SetDefaultSortOrder& u) {
    return Action("set-default-sort-order", "sort-order-id", u.id);
  }
  Json operator()(const SetProperties& u) { return Action("set-properties", "updates", u.updates); }
  Json operator()(const RemoveProperties& u) {
    return Action("remove-properties", "removals", u.keys);
  }
  Json operator()(const AddSnapshot& u) {
    return Action("add-snapshot", "snapshot", ParseJson(u.snapshot->source));
  }
  Json operator()(const RemoveSnapshots& u) {
    return Action("remove-snapshots", "snapshot-ids", u.ids);
  }
  Json operator()(const RemoveSnapshotRef& u) {
    return Action("remove-snapshot-ref", "ref-name", u.name);
  }
  Json operator()(const RemoveSchemas& u) { return Action("remove-schemas", "schema-ids", u.ids); }
  Json operator()(const RemoveSpecs& u) {
    return Action("remove-partition-specs", "spec-ids", u.ids);
  }

  // The server chooses the id, but Java insists that 0 means unsorted.
  Json operator()(AddSortOrder u) {
    u.order.id = u.order.fields.empty() ? 0 : std::max(u.order.id, 1);
    return Action("add-sort-order", "sort-order", ToJson(u.order));
  }

  Json operator()(const SetSnapshotRef& u) {
    Json json = ToJson(u.ref);
    json.update(Action("set-snapshot-ref", "ref-name", u.name));
    return json;
  }

  Json operator()(const EditList& u) {
    const ListName& names = *std::ranges::find(kLists, u.list, &ListName::list);
    if (u.entry.empty())
      return Action(Format("remove-{}", names.entry), names.key, ParseJson(u.key));
    return Action(Format("{}-{}", names.set, names.entry), names.entry, ParseJson(u.entry));
  }
};

Requirement RequirementFrom(const Json& json) {
  const std::string type = json.at("type");
  if (type == "assert-create") return AssertCreate{};
  if (type == "assert-table-uuid") return AssertTableUuid{json.at("uuid")};
  if (type == "assert-ref-snapshot-id")
    return AssertRef{json.at("ref"), Optional<int64_t>(json, "snapshot-id")};
  for (const auto& [member, name] : kIds) {
    if (type == Format("assert-{}", name)) return AssertId{member, json.at(name)};
  }
  Fail(kInvalid, "there is no requirement '{}'", type);
}

Update ListUpdateFrom(const std::string& action, const Json& json) {
  for (const auto& [list, set, entry, key] : kLists) {
    if (action == Format("remove-{}", entry))
      return EditList{std::string(list), key, ToString(json.at(key))};
    if (action == Format("{}-{}", set, entry))
      return EditList{std::string(list), key, ToString(json.at(entry).at(key)),
                      ToString(json.at(entry))};
  }
  Fail(kInvalid, "there is no update '{}'", action);
}

SnapshotPtr SnapshotFrom(const Json& json) {
  if (!json.at("snapshot-id").is_number_integer() || !json.at("timestamp-ms").is_number_integer())
    Fail(kInvalid, "a snapshot needs a snapshot-id and a timestamp-ms");
  return ParseSnapshot(ToString(json));
}

Update UpdateFrom(const Json& json) {
  const std::string action = json.at("action");
  if (action == "assign-uuid") return AssignUuid{json.at("uuid")};
  if (action == "upgrade-format-version") return UpgradeFormatVersion{json.at("format-version")};
  if (action == "set-location") return SetLocation{json.at("location")};
  if (action == "add-schema") return AddSchema{SchemaFromJson(json.at("schema"))};
  if (action == "set-current-schema") return SetCurrentSchema{json.at("schema-id")};
  if (action == "add-spec") return AddSpec{SpecFromJson(json.at("spec"))};
  if (action == "set-default-spec") return SetDefaultSpec{json.at("spec-id")};
  if (action == "add-sort-order") return AddSortOrder{OrderFromJson(json.at("sort-order"))};
  if (action == "set-default-sort-order") return SetDefaultSortOrder{json.at("sort-order-id")};
  if (action == "set-properties") return SetProperties{ToProperties(json.at("updates"))};
  if (action == "remove-properties") return RemoveProperties{json.at("removals")};
  if (action == "add-snapshot") return AddSnapshot{SnapshotFrom(json.at("snapshot"))};
  if (action == "set-snapshot-ref") return SetSnapshotRef{json.at("ref-name"), RefFromJson(json)};
  if (action == "remove-snapshots") return RemoveSnapshots{json.at("snapshot-ids")};
  if (action == "remove-snapshot-ref") return RemoveSnapshotRef{json.at("ref-name")};
  if (action == "remove-schemas") return RemoveSchemas{json.at("schema-ids")};
  if (action == "remove-partition-specs") return RemoveSpecs{json.at("spec-ids")};
  return ListUpdateFrom(action, json);
}

}  // namespace

Json ToJson(const Commit& commit) {
  Json json = {{"requirements", Json::array()}, {"updates", Json::array()}};
  for (const Requirement& requirement : commit.requirements)
    json["requirements"].push_back(RequirementJson(requirement));
  for (const Update& update : commit.updates)
    json["updates"].push_back(std::visit(UpdateJson(), update));
  return json;
}

Commit CommitFromJson(const Json& json) {
  Commit commit;
  for (const Json& each : Items(json, "requirements"))
    commit.requirements.push_back(RequirementFrom(each));
  for (const Json& each : Items(json, "updates")) commit.updates.push_back(UpdateFrom(each));
  return commit;
}

}  // namespace calve
