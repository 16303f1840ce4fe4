#include "catalog/metastore.h"

namespace calve {

Site MetastoreCatalog::SiteFor(const TableName& name, const TableMetadata& draft) {
  // A database may get its location only when it is made.
  if (draft.location.empty()) EnsureNamespace({DatabaseOf(name.space)});
  return PointerCatalog::SiteFor({{DatabaseOf(name.space)}, name.name}, draft);
}

const std::string& MetastoreCatalog::DatabaseOf(const Namespace& space) {
  if (space.size() == 1) return space[0];
  Fail(kInvalid, "'{}' cannot be a namespace in Glue or Hive, where they have one level",
       Join(space, "."));
}

std::string MetastoreCatalog::PointerIn(const Properties& parameters) {
  const bool is_iceberg = EqualsIgnoringCase(GetText(parameters, "table_type"), "iceberg");
  return is_iceberg ? GetText(parameters, "metadata_location") : "";
}

Properties MetastoreCatalog::ParametersFor(Properties parameters, const Table* base,
                                           const Table& next) {
  parameters["table_type"] = "ICEBERG";
  parameters["metadata_location"] = next.metadata_location;
  if (base != nullptr) parameters["previous_metadata_location"] = base->metadata_location;
  return parameters;
}

void MetastoreCatalog::FailNotIceberg(const TableName& name) {
  Fail(kNoSuchTable, "'{}' is not an Iceberg table", name.ToString());
}

std::string HiveType(const Type& type) {
  using enum TypeId;
  Strings parts;
  for (const Field& field : type.fields)
    parts.push_back((type.id == kStruct ? field.name + ":" : "") + HiveType(field.type));
  if (type.IsNested())
    return Format("{}<{}>",
                  type.id == kStruct ? "struct"
                  : type.id == kList ? "array"
                                     : "map",
                  Join(parts, ","));
  if (type.IsTimestamp()) return "timestamp";
  if (type.id == kLong) return "bigint";
  if (type.id == kDecimal) return Format("decimal({},{})", type.precision, type.scale);
  if (type.id == kFixed || type.id == kBinary) return "binary";
  return type.id <= kDate ? ToString(type) : "string";
}

}  // namespace calve
