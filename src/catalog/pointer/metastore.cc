#include "catalog/pointer/metastore.h"

#include <algorithm>

namespace calve::catalog {

bool MetastoreCatalog::Supports(Capability capability) {
  return capability == Capability::kRenameAndRegister ||
         capability == Capability::kUpdateNamespaces;
}

std::vector<Namespace> MetastoreCatalog::ListNamespaces(const Namespace& parent) {
  std::vector<Namespace> spaces;
  if (parent.empty()) {
    for (const std::string& name : ListDatabases()) spaces.push_back({name});
  } else {
    LoadNamespace(parent);
  }
  return spaces;
}

void MetastoreCatalog::UpdateNamespace(const Namespace& space, const Properties& updates,
                                       const Strings& removals) {
  Properties properties = Overlay(LoadNamespace(space), updates);
  for (const std::string& key : removals) properties.erase(key);
  AlterDatabase(space[0], properties);
}

NewTableLocation MetastoreCatalog::LocateNewTable(const TableName& name,
                                                  const TableMetadata& draft) {
  // A database may get its location only when it is made.
  if (draft.location.empty()) EnsureNamespace({DatabaseOf(name.space)});
  return PointerCatalog::LocateNewTable({{DatabaseOf(name.space)}, name.name}, draft);
}

const std::string& DatabaseOf(const Namespace& space) {
  if (space.size() == 1) return space[0];
  Fail(kInvalid, "'{}' cannot be a namespace in Glue or Hive, where they have one level",
       Join(space, "."));
}

std::string PointerIn(const Properties& parameters) {
  const bool is_iceberg = EqualsIgnoringCase(GetText(parameters, "table_type"), "iceberg");
  return is_iceberg ? GetText(parameters, "metadata_location") : "";
}

std::string RequirePointer(const TableName& name, const Properties& parameters) {
  std::string location = PointerIn(parameters);
  if (location.empty()) Fail(kNoSuchTable, "'{}' is not an Iceberg table", name.ToString());
  return location;
}

Properties ParametersFor(Properties parameters, const Table* base, const Table& next) {
  parameters["table_type"] = "ICEBERG";
  parameters["metadata_location"] = next.metadata_location;
  if (base != nullptr) parameters["previous_metadata_location"] = base->metadata_location;
  return parameters;
}

std::string HiveType(const Type& type) {
  using enum TypeId;
  Strings parts;
  for (const Field& field : type.fields)
    parts.push_back((type.id == kStruct ? field.name + ":" : "") + HiveType(field.type));
  if (type.id == kStruct) return Format("struct<{}>", Join(parts, ","));
  if (type.IsNested())
    return Format("{}<{}>", type.id == kList ? "array" : "map", Join(parts, ","));
  if (type.IsTimestamp()) return "timestamp";
  if (type.id == kLong) return "bigint";
  if (type.id == kDecimal) return Format("decimal({},{})", type.precision, type.scale);
  if (type.id == kFixed || type.id == kBinary || type.IsSpatial()) return "binary";
  return type.id <= kDate ? ToString(type) : "string";
}

std::string ShortLine(std::string_view text, size_t most_bytes) {
  while (most_bytes < text.size() && most_bytes > 0 && IsUtf8Continuation(text[most_bytes]))
    --most_bytes;
  std::string line(text.substr(0, most_bytes));
  std::ranges::replace_if(line, [](unsigned char c) { return c < ' '; }, ' ');
  return line;
}

}  // namespace calve::catalog
