#include "format/validity.h"

#include <algorithm>

#include "base/fail.h"
#include "base/json.h"
#include "base/overloaded.h"
#include "format/schema/schema_json.h"

namespace calve::inline format {
namespace {

constexpr int kHighestColumnId = 2147483447;

void CheckColumn(const Field& field, const std::string& path, int format_version) {
  const Type& type = field.type;
  if (type.id == TypeId::kForeign)
    Fail(kInvalid, "column '{}' has the unknown type '{}'", path, type.name);
  if (type.IsSpatial() && type.name.find_first_of("{}[](),") != std::string::npos) {
    Fail(kInvalid,
         "the reference system of column '{}' has no identifier, and Iceberg takes no definition; "
         "name one, as in ST_SetCRS(ST_GeomFromWKB(ST_AsWKB({})), 'EPSG:3857')",
         path, path);
  }
  if (type.IsEncoded() && !(field.initial_default + field.write_default).empty())
    Fail(kInvalid, "column '{}' is {}, which can have no default", path, ToString(type));
  if (format_version < 3 && (type.IsEncoded() || type.HasNanos() || type.id == TypeId::kUnknown))
    Fail(kInvalid, "column '{}' is {}, which needs format version 3", path, ToString(type));
  if (format_version < 3 && !field.initial_default.empty())
    Fail(kInvalid, "column '{}' has a default, which needs format version 3", path);
  if (type.id == TypeId::kUnknown && field.required)
    Fail(kInvalid, "column '{}' is unknown, so it cannot be required", path);
  if (field.id > kHighestColumnId) Fail(kInvalid, "column '{}' has a reserved id", path);
  for (const std::string& json : {field.initial_default, field.write_default}) {
    if (!json.empty() && !type.IsNested()) ValueFromJson(ParseJson(json), type);
  }
}

// Whether a column can be an identifier field: a primitive that is never null, and never NaN.
bool CanIdentify(const Fields& columns, int id) {
  const Field* field = nullptr;
  for (const int position : PositionsOf(columns, id)) {
    field = &(field != nullptr ? field->type.fields : columns)[position];
    if (!field->required) return false;
  }
  return field != nullptr && field->type.IsScalar() && !field->type.IsFloating();
}

void CheckSchema(const Schema& schema, int format_version) {
  if (!schema.source.empty()) {
    const Json json = ParseJson(schema.source);
    if (json.at("type") != "struct" || !json.at("fields").is_array())
      Fail(kInvalid, "a schema is a struct with a list of fields");
  }
  std::set<int> ids;
  std::set<std::string> paths;
  ForEachField(schema.fields, [&](const Field& field, const std::string& path) {
    CheckColumn(field, path, format_version);
    if (!ids.insert(field.id).second) Fail(kInvalid, "column '{}' has the id of another", path);
    if (ids.size() > kMostFields) Fail(kInvalid, "a schema has up to {} fields", kMostFields);
    // Java finds fields by these paths.
    if (!paths.insert(path).second) {
      Fail(kInvalid, "two fields would be called '{}', which other engines cannot read; rename one",
           path);
    }
  });
  for (const int id : schema.identifier_field_ids) {
    if (CanIdentify(schema.fields, id)) continue;
    Fail(kInvalid,
         "'{}' cannot be an identifier field, which is required, primitive, neither float nor "
         "double, and within nothing but required structs",
         ids.contains(id) ? PathOf(schema.fields, id) : std::to_string(id));
  }
}

void CheckFieldsDiffer(const PartitionSpec& spec) {
  std::set<int> ids;
  std::set<std::string> names;
  for (const PartitionField& field : spec.fields) {
    if (field.name.empty()) Fail(kInvalid, "a partition field needs a name");
    if (!ids.insert(field.id).second || !names.insert(field.name).second)
      Fail(kInvalid, "the partition field '{}' has the name or the id of another", field.name);
  }
}

// Engines unite the tuples of all specs by their field ids.
void CheckNewSpec(const PartitionSpec& spec, const TableMetadata& table) {
  CheckTermCount(spec.fields.size());
  CheckFieldsDiffer(spec);
  for (int next_id = kFirstPartitionFieldId; const PartitionField& field : spec.fields) {
    if (table.format_version == 1 && field.id != next_id++)
      Fail(kInvalid, "in format version 1, partition field ids count up from 1000");
    const auto clashes = [&](const PartitionField& other) {
      const bool is_void =
          other.transform.kind == Transform::kVoid || field.transform.kind == Transform::kVoid;
      return other.id == field.id && !is_void &&
             (other.source_id != field.source_id || other.transform != field.transform);
    };
    for (const PartitionSpec& other : table.specs) {
      if (table.format_version > 1 && std::ranges::any_of(other.fields, clashes))
        Fail(kInvalid, "the partition field '{}' has the id of an earlier one", field.name);
    }
  }
}

void CheckSource(const TableMetadata& table, int id, const Transform& transform, const char* of) {
  if (transform.kind == Transform::kVoid || transform.kind == Transform::kUnknown) return;
  const Field* source = FindField(table.CurrentSchema().fields, id);
  if (source == nullptr) {
    const Schema* older = table.SchemaWith(id);
    Fail(kInvalid, "the table's {} needs column '{}', which its schema would lack", of,
         older != nullptr ? PathOf(older->fields, id) : std::to_string(id));
  }
  if (PositionsOf(table.CurrentSchema().fields, id).empty())
    Fail(kInvalid, "the {} takes '{}', which is inside a list or map", of, source->name);
  if (!transform.Accepts(source->type)) {
    Fail(kInvalid, "the {} takes {} of column '{}', which is {}", of, ToString(transform),
         source->name, ToString(source->type));
  }
}

void RequireLongs(const Json& object, std::initializer_list<const char*> keys) {
  for (const char* key : keys) {
    if (!object.at(key).is_number_integer() || !ParseNumber<int64_t>(SerializeJson(object.at(key))))
      Fail(kInvalid, "'{}' must be a whole number of 64 bits", key);
  }
}

// A snapshot's JSON is stored as it came, so the members that calve does not read are checked too.
void CheckSnapshot(const Snapshot& snapshot, int format_version) {
  const Json json = ParseJson(snapshot.source);
  RequireLongs(json, {"snapshot-id", "timestamp-ms"});
  if (snapshot.parent_id) RequireLongs(json, {"parent-snapshot-id"});
  if (snapshot.id == -1 || snapshot.sequence_number < 0 || snapshot.added_rows.value_or(0) < 0)
    Fail(kInvalid, "snapshot {} has a negative id, sequence-number or added-rows", snapshot.id);
  if (format_version == 1 && snapshot.sequence_number != 0)
    Fail(kInvalid, "a sequence-number needs format version 2");
  const Json* summary = Find(json, "summary");
  if (summary == nullptr) return;
  const Strings operations = {"append", "replace", "overwrite", "delete"};
  const auto members = summary->get<std::map<std::string, std::string>>();
  if (members.contains("operation") && std::ranges::count(operations, members.at("operation")) == 0)
    Fail(kInvalid, "a snapshot's operation is one of {}", Join(operations, ", "));
}

void CheckRef(const SnapshotRef& ref) {
  if (ref.min_snapshots_to_keep.value_or(1) < 1 || ref.max_snapshot_age_ms.value_or(1) < 1 ||
      ref.max_ref_age_ms.value_or(1) < 1)
    Fail(kInvalid, "the retention of a branch or tag must be positive");
  if (!ref.is_branch && (ref.min_snapshots_to_keep || ref.max_snapshot_age_ms))
    Fail(kInvalid, "only a branch can retain snapshots");
}

void CheckEntry(const std::string& list, const Json& entry) {
  if (list == "encryption-keys") {
    for (const char* key : {"key-id", "encrypted-key-metadata"})
      RequireMember<std::string>(entry, key);
    return;
  }
  RequireLongs(entry, {"snapshot-id", "file-size-in-bytes"});
  if (list != "statistics") return;
  RequireLongs(entry, {"file-footer-size-in-bytes"});
  for (const Json& blob : entry.at("blob-metadata").get_ref<const Json::array_t&>()) {
    RequireLongs(blob, {"snapshot-id", "sequence-number"});
    RequireMember<std::string>(blob, "type");
    RequireMember<std::vector<int>>(blob, "fields");
  }
}

void CheckUuid(const std::string& uuid) {
  if (IsNull(FromText(uuid, Primitive(TypeId::kUuid))))
    Fail(kInvalid, "the table's UUID is not one");
}

}  // namespace

void CheckUpdate(const Update& update, const TableMetadata& table) {
  std::visit(
      Overloaded{[](const AssignUuid& u) { CheckUuid(u.uuid); },
                 [&](const AddSchema& u) { CheckSchema(u.schema, table.format_version); },
                 [&](const AddSpec& u) { CheckNewSpec(u.spec, table); },
                 [](const AddSortOrder& u) { CheckTermCount(u.order.fields.size()); },
                 [&](const AddSnapshot& u) { CheckSnapshot(*u.snapshot, table.format_version); },
                 [](const SetSnapshotRef& u) { CheckRef(u.ref); },
                 [](const EditList& u) {
                   if (!u.entry.empty()) CheckEntry(u.list, ParseJson(u.entry));
                 },
                 [](const auto&) {}},
      update);
}

void CheckDefinition(const TableMetadata& table) {
  CheckSchema(table.CurrentSchema(), table.format_version);
  CheckFieldsDiffer(table.DefaultSpec());
  for (const PartitionField& field : table.DefaultSpec().fields) {
    CheckSource(table, field.source_id, field.transform, "partitioning");
    ForEachField(table.CurrentSchema().fields, [&](const Field& column, const std::string& path) {
      if (path == field.name && column.id != field.source_id &&
          field.transform.kind != Transform::kVoid)
        Fail(kInvalid, "the partition field '{}' has the name of another column", path);
    });
  }
  for (const SortField& field : table.DefaultOrder().fields)
    CheckSource(table, field.source_id, field.transform, "sort order");
}

void CheckCommit(const Commit& commit, const TableMetadata& table, bool creates) {
  bool redefines = creates;
  for (const Update& update : commit.updates) {
    CheckUpdate(update, table);
    redefines = redefines || std::holds_alternative<SetCurrentSchema>(update) ||
                std::holds_alternative<SetDefaultSpec>(update) ||
                std::holds_alternative<SetDefaultSortOrder>(update);
  }
  if (redefines) CheckDefinition(table);
}

}  // namespace calve::inline format
