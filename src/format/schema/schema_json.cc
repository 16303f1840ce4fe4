#include "format/schema/schema_json.h"

#include <algorithm>

#include "base/json.h"

namespace calve::inline format {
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
      return member != nullptr ? SerializeJson(*member) : "";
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

// calve implements no multi-argument transform. The source ids of one are kept in the unknown
// transform's name, as in "zorder of [1,2]", so that they can be written back.
constexpr std::string_view kBeforeSources = " of [";

// Reads the source and the transform into a partition field or a sort field.
template <class Sourced>
Sourced WithSource(Sourced field, const Json& json) {
  const std::string name = json.at("transform");
  const Json& sources = Items(json, "source-ids");
  field.source_id = sources.empty() ? json.at("source-id") : sources.at(0);
  field.transform =
      ParseTransform(sources.size() > 1 ? Format("{} of {}", name, SerializeJson(sources)) : name);
  return field;
}

Json SourceToJson(const auto& field) {
  const std::string name = ToString(field.transform);
  const size_t end = name.rfind(kBeforeSources);
  if (end == std::string::npos) return {{"source-id", field.source_id}, {"transform", name}};
  return {{"source-ids", ParseJson(name.substr(end + kBeforeSources.size() - 1))},
          {"transform", name.substr(0, end)}};
}

// Whether `word` is `first` and not `second`; any other word fails. Like Java, it ignores case.
bool IsFirstOf(const Json& word, std::string_view first, std::string_view second) {
  const std::string lower = Lower(word.get<std::string>());
  if (lower != first && lower != second)
    Fail(kInvalid, "{} is neither '{}' nor '{}'", SerializeJson(word), first, second);
  return lower == first;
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

void ExtendMapping(Json& mapping, const Fields& fields) {
  for (const Field& field : fields) {
    const bool is_taken = std::ranges::any_of(mapping, [&](const Json& entry) {
      return std::ranges::count(Items(entry, "names"), Json(field.name)) > 0;
    });
    const auto own = std::ranges::find_if(
        mapping, [&](const Json& entry) { return entry.value("field-id", Json()) == field.id; });
    if (own == mapping.end() && is_taken) continue;
    Json& entry = own != mapping.end() ? *own : mapping.emplace_back(Json{{"field-id", field.id}});
    if (!is_taken) entry["names"].push_back(field.name);
    if (!field.type.fields.empty()) ExtendMapping(entry["fields"], field.type.fields);
  }
}

}  // namespace

Schema SchemaFromJson(const Json& json) {
  return {.id = Optional<int>(json, "schema-id").value_or(0),
          .fields = FieldsFromJson(json.at("fields"), 0),
          .identifier_field_ids =
              Optional<std::vector<int>>(json, "identifier-field-ids").value_or(std::vector<int>{}),
          .source = SerializeJson(json)};
}

PartitionSpec SpecFromJson(const Json& json) {
  PartitionSpec spec{.id = Optional<int>(json, "spec-id").value_or(0)};
  for (const Json& field : Items(json, "fields")) {
    const int position = static_cast<int>(spec.fields.size());
    const int id = Optional<int>(field, "field-id").value_or(kFirstPartitionFieldId + position);
    spec.fields.push_back(WithSource(PartitionField{.id = id, .name = field.at("name")}, field));
  }
  return spec;
}

SortOrder OrderFromJson(const Json& json) {
  SortOrder order{.id = Optional<int>(json, "order-id").value_or(0)};
  for (const Json& field : Items(json, "fields")) {
    const SortField sense{
        .descending = IsFirstOf(field.at("direction"), "desc", "asc"),
        .nulls_first = IsFirstOf(field.at("null-order"), "nulls-first", "nulls-last")};
    order.fields.push_back(WithSource(sense, field));
  }
  return order;
}

Value ValueFromJson(const Json& json, const Type& type) {
  if (json.is_null()) return {};
  // PyIceberg has written dates and times as their numbers.
  const bool is_count = json.is_number_integer() && type.IsTemporal();
  Value value =
      is_count ? FromInteger(json.get<int64_t>(), type)
               : FromText(json.is_string() ? json.get<std::string>() : SerializeJson(json), type);
  if (IsNull(value))
    Fail(kInvalid, "{} is not a value of type {}", SerializeJson(json), ToString(type));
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
    fields.emplace_back(SourceToJson(field)).update({{"field-id", field.id}, {"name", field.name}});
  }
  return {{"spec-id", spec.id}, {"fields", fields}};
}

Json ToJson(const SortOrder& order) {
  Json fields = Json::array();
  for (const SortField& field : order.fields) {
    fields.emplace_back(SourceToJson(field))
        .update({{"direction", field.descending ? "desc" : "asc"},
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
  return WithParseContext("the table's name mapping",
                          [&] { return MappingFromJson(ParseJson(text)); });
}

std::string ExtendNameMapping(std::string_view text, const Fields& fields) {
  if (text.empty()) text = "[]";
  ParseNameMapping(text);  // This call only refuses a malformed mapping.
  Json mapping = ParseJson(text);
  ExtendMapping(mapping, fields);
  return SerializeJson(mapping);
}

}  // namespace calve::inline format
