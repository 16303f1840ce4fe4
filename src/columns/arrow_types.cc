#include "columns/arrow_types.h"

#include <arrow/extension/opaque.h>
#include <arrow/extension/uuid.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <arrow/util/key_value_metadata.h>

#include <algorithm>
#include <set>

#include "base/fail.h"
#include "columns/encoded_types.h"
#include "format/geo/crs.h"

namespace calve::columns {
namespace {

using enum TypeId;
using Arrow = arrow::Type;

// Maps the types without parameters. Scans produce the first Arrow type listed for an Iceberg type.
// An Arrow type here matches every other with the same id.
const auto& Counterparts() {
  static const std::vector<std::pair<format::TypeId, ArrowType>> kCounterparts = {
      {kBoolean, arrow::boolean()},
      {kInt, arrow::int32()},
      {kInt, arrow::int16()},
      {kInt, arrow::int8()},
      {kInt, arrow::uint16()},
      {kInt, arrow::uint8()},
      {kLong, arrow::int64()},
      {kLong, arrow::uint32()},
      {kFloat, arrow::float32()},
      {kFloat, arrow::float16()},
      {kDouble, arrow::float64()},
      {kDate, arrow::date32()},
      {kDate, arrow::date64()},
      {kTime, arrow::time64(arrow::TimeUnit::MICRO)},
      {kTime, arrow::time32(arrow::TimeUnit::MILLI)},
      {kString, arrow::utf8()},
      {kString, arrow::large_utf8()},
      {kString, arrow::utf8_view()},
      {kString, arrow::null()},
      {kBinary, arrow::binary()},
      {kBinary, arrow::large_binary()},
      {kBinary, arrow::binary_view()},
  };
  return kCounterparts;
}

arrow::FieldVector ToArrowFields(const Fields& fields) {
  arrow::FieldVector converted;
  for (const Field& field : fields) {
    if (field.type.id == kForeign) {
      Fail(kUnsupported, "column '{}' has the type {}, which is not supported; select the others",
           field.name, field.type.name);
    }
    const auto keys = std::make_shared<arrow::KeyValueMetadata>();
    if (field.id >= 0) keys->Append("PARQUET:field_id", std::to_string(field.id));
    if (!field.doc.empty()) keys->Append("doc", field.doc);
    converted.push_back(arrow::field(field.name, ToArrow(field.type), !field.required, keys));
  }
  return converted;
}

std::string ExtensionOf(const arrow::DataType& type) {
  return type.id() == Arrow::EXTENSION
             ? static_cast<const arrow::ExtensionType&>(type).extension_name()
             : "";
}

std::optional<Type> ForExtension(const arrow::DataType& type) {
  if (ExtensionOf(type) == "arrow.uuid") return Primitive(kUuid);
  if (ExtensionOf(type) == "arrow.bool8") return Primitive(kBoolean);
  if (VendorTypeOf(type).ends_with("hugeint")) return Decimal(kMostDecimalDigits, 0);
  return std::nullopt;
}

std::optional<Type> ForDecimal(const arrow::DecimalType& type) {
  const int scale = std::max(type.scale(), 0);
  const int precision = std::max(type.precision() - type.scale() + scale, scale);
  if (scale > kMostDecimalDigits) return std::nullopt;
  return Decimal(std::min(precision, kMostDecimalDigits), scale);
}

// An extension may store something other than its value, such as the ordinal of a period.
void RefuseExtensions(const arrow::Field& field, const std::string& path) {
  if (EncodedTypeOf(field)) return;
  const arrow::DataType* type = field.type().get();
  if (type->id() == Arrow::DICTIONARY)
    type = static_cast<const arrow::DictionaryType*>(type)->value_type().get();
  // An unregistered extension arrives as its storage type, with its name in the field's metadata.
  std::string name = type->id() == Arrow::EXTENSION ? ExtensionOf(*type)
                                                    : MetadataOf(field, "ARROW:extension:name");
  const bool is_text = PrimitiveFor(*PlainType(field.type()), true) == Primitive(kString);
  const bool is_known = name.empty() || ForExtension(*type) || !VendorTypeOf(*type).empty() ||
                        (is_text && (name == "arrow.json" || name == "arrow.opaque"));
  if (!is_known) {
    if (const auto* opaque = dynamic_cast<const arrow::extension::OpaqueType*>(type))
      name = opaque->type_name();
    Fail(kInvalid, "column '{}' has the type {}, which Iceberg does not have; convert it to text",
         path, name);
  }
  for (const auto& child : type->fields()) RefuseExtensions(*child, path);
}

Fields FromArrowFields(const arrow::FieldVector& fields, bool nanos, const std::string& prefix,
                       int depth) {
  const auto convert = [&](const arrow::DataType& type, const std::string& path) -> Type {
    if (const auto primitive = PrimitiveFor(type, nanos)) return *primitive;
    const auto kind = NestedKindOf(type);
    arrow::FieldVector parts = ChildrenOf(type);
    if (parts.empty()) {
      Fail(kInvalid,
           "column '{}' is {}, which Iceberg does not have; convert it, for example to text "
           "(in SQL, cast it to VARCHAR)",
           path, Describe(type));
    }
    if (depth + 1 >= kMostNesting)
      Fail(kInvalid, "column '{}' is nested more than {} levels deep", Split(path, '.')[0],
           kMostNesting);
    if (kind == kList) parts = {parts[0]->WithName("element")};
    if (kind == kMap)
      parts = {parts[0]->WithName("key")->WithNullable(false), parts[1]->WithName("value")};
    return {.id = kind.value_or(kStruct),
            .fields = FromArrowFields(parts, nanos, path + ".", depth + 1)};
  };
  Fields converted;
  std::set<std::string> names;
  for (const auto& field : fields) {
    const std::string path = prefix + field->name();
    const std::string name = depth == 0 ? EscapeReserved(field->name()) : field->name();
    if (name.empty())
      Fail(kInvalid, "a field{} has no name; give it one",
           depth == 0 ? "" : " of '" + prefix.substr(0, prefix.size() - 1) + "'");
    if (!names.insert(name).second) Fail(kInvalid, "two columns are called '{}'; rename one", path);
    std::optional<Type> encoded = EncodedTypeOf(*field);
    // Arrow's and DuckDB's Parquet writers also take the default where no system is stated.
    if (encoded && encoded->IsSpatial()) encoded->name = CrsFrom(encoded->name);
    converted.push_back({.name = name,
                         .type = encoded ? *encoded : convert(*PlainType(field->type()), path),
                         .required = !field->nullable(),
                         .doc = MetadataOf(*field, "doc")});
  }
  return converted;
}

}  // namespace

ArrowType ToArrow(const Type& type) {
  // The length is limited because even a null takes all of it in memory.
  constexpr int kMostFixedBytes = 1 << 20;
  if (type.length > kMostFixedBytes)
    Fail(kUnsupported, "{} is longer than 1 MiB, which is not supported; use binary",
         ToString(type));
  for (const auto& [id, counterpart] : Counterparts()) {
    if (id == type.id) return counterpart;
  }
  if (type.IsEncoded())
    return ExtensionFor(type, type.id == kVariant ? ToArrow(VariantStorage()) : arrow::binary());
  const arrow::FieldVector children = ToArrowFields(type.fields);
  switch (type.id) {
    case kDecimal:
      return arrow::decimal128(type.precision, type.scale);
    case kUuid:
      return arrow::extension::uuid();
    case kFixed:
      return arrow::fixed_size_binary(type.length);
    case kUnknown:
      return arrow::null();
    case kForeign:
      Fail(kUnsupported, "the type {} is not supported", type.name);
    case kStruct:
      return arrow::struct_(children);
    case kList:
      return arrow::list(children[0]);
    case kMap:
      return std::make_shared<arrow::MapType>(children[0], children[1]);
    default:
      return arrow::timestamp(type.HasNanos() ? arrow::TimeUnit::NANO : arrow::TimeUnit::MICRO,
                              type.HasZone() ? "UTC" : "");
  }
}

ArrowSchemaPtr ToArrowSchema(const Fields& fields) { return arrow::schema(ToArrowFields(fields)); }

std::optional<Type> PrimitiveFor(const arrow::DataType& type, bool nanos) {
  for (const auto& [id, counterpart] : Counterparts()) {
    if (counterpart->id() == type.id()) return Primitive(id);
  }
  if (arrow::is_decimal(type.id())) return ForDecimal(static_cast<const arrow::DecimalType&>(type));
  if (type.id() == Arrow::UINT64) return Decimal(20, 0);
  if (type.id() == Arrow::TIMESTAMP) {
    const auto& timestamp = static_cast<const arrow::TimestampType&>(type);
    const bool zoned = !timestamp.timezone().empty();
    if (nanos && timestamp.unit() == arrow::TimeUnit::NANO)
      return Primitive(zoned ? kTimestampTzNs : kTimestampNs);
    return Primitive(zoned ? kTimestampTz : kTimestamp);
  }
  if (type.id() == Arrow::FIXED_SIZE_BINARY) return Type{.id = kFixed, .length = type.byte_width()};
  return ForExtension(type);
}

Fields FromArrowSchema(const arrow::Schema& schema, int format_version) {
  if (schema.num_fields() == 0) Fail(kInvalid, "a table needs at least one column");
  RefuseExtensions(schema);
  return FromArrowFields(schema.fields(), format_version >= 3, "", 0);
}

const ArrowType& PlainType(const ArrowType& type) {
  if (type->id() == Arrow::DICTIONARY)
    return PlainType(static_cast<const arrow::DictionaryType&>(*type).value_type());
  if (type->id() == Arrow::RUN_END_ENCODED) return PlainType(type->field(1)->type());
  if (type->id() != Arrow::EXTENSION || ForExtension(*type) || !VendorTypeOf(*type).empty())
    return type;
  return PlainType(static_cast<const arrow::ExtensionType&>(*type).storage_type());
}

std::optional<format::TypeId> NestedKindOf(const arrow::DataType& type) {
  if (type.id() == Arrow::STRUCT) return kStruct;
  if (type.id() == Arrow::MAP) return kMap;
  if (arrow::is_list_like(type.id()) || arrow::is_list_view(type.id())) return kList;
  return std::nullopt;
}

arrow::FieldVector ChildrenOf(const arrow::DataType& type) {
  if (!NestedKindOf(type)) return {};
  return type.id() == Arrow::MAP ? type.field(0)->type()->fields() : type.fields();
}

std::string VendorTypeOf(const arrow::DataType& type) {
  if (ExtensionOf(type) != "arrow.opaque") return "";
  const auto& opaque = static_cast<const arrow::extension::OpaqueType&>(type);
  return opaque.vendor_name() == "DuckDB" ? Lower(opaque.type_name()) : "";
}

void RefuseExtensions(const arrow::Schema& schema) {
  for (const auto& field : schema.fields()) RefuseExtensions(*field, field->name());
}

std::string MetadataOf(const arrow::Field& field, const char* key) {
  return field.HasMetadata() ? field.metadata()->Get(key).ValueOr("") : "";
}

std::shared_ptr<arrow::Field> WithMetadata(const arrow::Field& field, const char* key,
                                           const std::string& value) {
  return field.WithMergedMetadata(arrow::key_value_metadata({key}, {value}));
}

std::string Describe(const arrow::DataType& type) {
  if (!VendorTypeOf(type).empty()) return VendorTypeOf(type);
  if (const auto primitive = PrimitiveFor(type, true)) return ToString(*primitive);
  if (arrow::is_union(type.id())) return "a union";
  if (type.name().ends_with("interval")) return "an interval";
  return NestedKindOf(type) == kList ? "a list" : "a " + type.name();
}

}  // namespace calve::columns
