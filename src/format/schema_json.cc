#include "format/schema_json.h"

#include "base/json.h"

namespace calve {
namespace {

using enum TypeId;

Fields FieldsFromJson(const Json& json, int depth);
Json FieldsToJson(const Fields& fields);

Type TypeFromJson(const Json& json, int depth) {
  if (json.is_string()) return ParsePrimitive(json.get<std::string>());
  if (depth >= kMostNesting)
    Fail(kUnsupported, "a type is nested more than {} levels deep", kMostNesting);
  const std::string kind = json.at("type");
  if (kind == "struct") return StructOf(FieldsFromJson(json.at("fields"), depth + 1));
  if (kind != "list" && kind != "map") Fail(kUnsupported, "the type '{}' is not supported", kind);
  Type type = kind == "list" ? ListOf({}) : MapOf({}, {});
  for (Field& field : type.fields) {
    field.id = json.at(field.name + "-id");
    field.type = TypeFromJson(json.at(field.name), depth + 1);
    field.required = json.value(field.name + "-required", field.required);
  }
  return type;
}

Fields FieldsFromJson(const Json& json, int depth) {
  Fields fields;
  for (const Json& field : json) {
    const auto text_of = [&](std::string_view key) {
      const Json* member = Find(field, key);
      return member != nullptr ? ToString(*member) : "";
    };
    fields.push_back({.id = field.at("id"),
                      .name = field.at("name"),
                      .type = TypeFromJson(field.at("type"), depth),
                      .required = field.at("required"),
                      .doc = Optional<std::string>(field, "doc").value_or(""),
                      .initial_default = text_of("initial-default"),
                      .write_default = text_of("write-default")});
  }
  return fields;
}

Json TypeToJson(const Type& type) {
  if (!type.IsNested()) return ToString(type);
  if (type.id == kStruct) return {{"type", "struct"}, {"fields", FieldsToJson(type.fields)}};
  Json json = {{"type", type.id == kList ? "list" : "map"}};
  for (const Field& field : type.fields) {
    json[field.name + "-id"] = field.id;
    json[field.name] = TypeToJson(field.type);
    if (field.name != "key") json[field.name + "-required"] = field.required;
  }
  return json;
}

Json FieldsToJson(const Fields& fields) {
  Json list = Json::array();
  for (const Field& field : fields) {
    Json json = {{"id", field.id},
                 {"name", field.name},
                 {"required", field.required},
                 {"type", TypeToJson(field.type)}};
    if (!field.doc.empty()) json["doc"] = field.doc;
    if (!field.initial_default.empty()) json["initial-default"] = ParseJson(field.initial_default);
    if (!field.write_default.empty()) json["write-default"] = ParseJson(field.write_default);
    list.push_back(std::move(json));
  }
  return list;
}

int SourceId(const Json& field) {
  const Json* one = Find(field, "source-id");
  return one != nullptr ? *one : field.at("source-ids").at(0);
}

NameMapping MappingFromJson(const Json& json) {
  NameMapping mapping;
  for (const Json& field : json) {
    mapping.push_back({.names = Optional<Strings>(field, "names").value_or(Strings{}),
                       .id = Optional<int>(field, "field-id"),
                       .fields = MappingFromJson(Items(field, "fields"))});
  }
  return mapping;
}

}  // namespace

Schema SchemaFromJson(const Json& json) {
  return {.id = Optional<int>(json, "schema-id").value_or(0),
          .fields = FieldsFromJson(json.at("fields"), 0),
          .identifier_field_ids =
              Optional<std::vector<int>>(json, "identifier-field-ids").value_or(std::vector<int>{}),
          .source = ToString(json)};
}

PartitionSpec SpecFromJson(const Json& json) {
  PartitionSpec spec{.id = Optional<int>(json, "spec-id").value_or(0)};
  for (const Json& field : Items(json, "fields")) {
    const int position = static_cast<int>(spec.fields.size());
    spec.fields.push_back(
        {.source_id = SourceId(field),
         .id = Optional<int>(field, "field-id").value_or(kFirstPartitionFieldId + position),
         .name = field.at("name"),
         .transform = ParseTransform(field.at("transform").get<std::string>())});
  }
  return spec;
}

SortOrder OrderFromJson(const Json& json) {
  SortOrder order{.id = Optional<int>(json, "order-id").value_or(0)};
  for (const Json& field : Items(json, "fields")) {
    order.fields.push_back({.source_id = SourceId(field),
                            .transform = ParseTransform(field.at("transform").get<std::string>()),
                            .descending = field.at("direction") == "desc",
                            .nulls_first = field.at("null-order") == "nulls-first"});
  }
  return order;
}

Value ValueFromJson(const Json& json, const Type& type) {
  if (json.is_null()) return {};
  // PyIceberg has written dates and times as their numbers.
  const bool is_count = json.is_number_integer() && type.id >= kDate && type.id <= kTimestampTzNs;
  Value value = is_count
                    ? FromInteger(json.get<int64_t>(), type)
                    : FromText(json.is_string() ? json.get<std::string>() : ToString(json), type);
  if (IsNull(value)) Fail(kInvalid, "{} is not a value of type {}", ToString(json), ToString(type));
  return value;
}

Json ToJson(const Schema& schema) {
  Json json =
      schema.source.empty() ? TypeToJson(StructOf(schema.fields)) : ParseJson(schema.source);
  json["schema-id"] = schema.id;
  if (!schema.identifier_field_ids.empty())
    json["identifier-field-ids"] = schema.identifier_field_ids;
  return json;
}

Json ToJson(const PartitionSpec& spec) {
  Json fields = Json::array();
  for (const PartitionField& field : spec.fields) {
    fields.push_back({{"source-id", field.source_id},
                      {"field-id", field.id},
                      {"name", field.name},
                      {"transform", ToString(field.transform)}});
  }
  return {{"spec-id", spec.id}, {"fields", fields}};
}

Json ToJson(const SortOrder& order) {
  Json fields = Json::array();
  for (const SortField& field : order.fields) {
    fields.push_back({{"source-id", field.source_id},
                      {"transform", ToString(field.transform)},
                      {"direction", field.descending ? "desc" : "asc"},
                      {"null-order", field.nulls_first ? "nulls-first" : "nulls-last"}});
  }
  return {{"order-id", order.id}, {"fields", fields}};
}

Json ToJson(const Value& value, const Type& type) {
  const std::string text = ToText(value, type);
  const bool bare =
      IsNull(value) || (type.id <= kDouble && text != "NaN" && !text.ends_with("Infinity"));
  return bare ? ParseJson(text) : Json(text);
}

NameMapping ParseNameMapping(std::string_view text) {
  return Parsing("the table's name mapping", [&] { return MappingFromJson(ParseJson(text)); });
}

}  // namespace calve
