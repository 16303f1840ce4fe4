#include "columns/encoded_types.h"

#include <arrow/extension/parquet_variant.h>
#include <arrow/extension_type.h>

#include "base/fail.h"
#include "base/json.h"
#include "columns/arrow_types.h"
#include "format/geo/crs.h"

namespace calve::columns {
namespace {

constexpr std::string_view kVariantName = "arrow.parquet.variant";
constexpr std::string_view kWkbName = "geoarrow.wkb";
constexpr std::string_view kSridPrefix = "srid:";

class WkbType final : public arrow::ExtensionType {
 public:
  WkbType(std::string metadata, ArrowType storage)
      : ExtensionType(std::move(storage)), metadata_(std::move(metadata)) {}

  std::string extension_name() const override { return std::string(kWkbName); }
  std::string Serialize() const override { return metadata_; }
  bool ExtensionEquals(const ExtensionType& other) const override {
    return other.extension_name() == kWkbName && other.Serialize() == metadata_ &&
           other.storage_type()->Equals(storage_type());
  }
  arrow::Result<ArrowType> Deserialize(ArrowType storage,
                                       const std::string& metadata) const override {
    return std::make_shared<WkbType>(metadata, std::move(storage));
  }
  std::shared_ptr<arrow::Array> MakeArray(Column data) const override {
    return std::make_shared<arrow::ExtensionArray>(std::move(data));
  }

 private:
  std::string metadata_;
};

Json GeoArrowMetadata(const Type& type) {
  Json json = Json::object();
  if (Lower(type.name).starts_with(kSridPrefix)) {
    const std::string srid = type.name.substr(kSridPrefix.size());
    json = srid == "0" ? Json{{"crs", nullptr}} : Json{{"crs", srid}, {"crs_type", "srid"}};
  } else if (!type.name.empty()) {
    json["crs"] = type.name;
  }
  if (type.id == TypeId::kGeography) json["edges"] = ToString(type.edges);
  return json;
}

}  // namespace

ArrowType ExtensionFor(const Type& type, const ArrowType& storage) {
  // Arrow's factory would abort on the views of bytes that DuckDB's vectors are read as.
  if (type.id == TypeId::kVariant)
    return std::make_shared<arrow::extension::VariantExtensionType>(storage);
  return std::make_shared<WkbType>(SerializeJson(GeoArrowMetadata(type)), storage);
}

Type SpatialTypeOf(const Json& json) {
  const Properties members = ToProperties(json);
  const auto edges = ParseEdges(GetText(members, "edges"));
  Type type{.id = edges ? TypeId::kGeography : TypeId::kGeometry,
            .edges = edges.value_or(Edges::kSpherical)};
  if (!json.contains("crs")) return type;
  const Json& crs = json.at("crs");
  const std::string text = crs.is_string() ? crs.get<std::string>() : SerializeJson(crs);
  type.name = crs.is_null()            ? CrsOfSrid(0)
              : ParseNumber<int>(text) ? CrsFrom(Format("{}{}", kSridPrefix, text))
                                       : CrsFrom(text);
  return type;
}

std::optional<Type> EncodedTypeOf(const arrow::Field& field) {
  // An unregistered extension arrives as its storage type, with the rest in the field's metadata.
  const auto* type = dynamic_cast<const arrow::ExtensionType*>(field.type().get());
  const std::string name =
      type != nullptr ? type->extension_name() : MetadataOf(field, "ARROW:extension:name");
  if (name == kVariantName) return Primitive(TypeId::kVariant);
  if (name != kWkbName && name != "geoarrow.wkt") return std::nullopt;
  return SpatialTypeOf(ParseObjectOrEmpty(
      type != nullptr ? type->Serialize() : MetadataOf(field, "ARROW:extension:metadata")));
}

bool IsVariant(const arrow::DataType& type) {
  return type.id() == arrow::Type::EXTENSION &&
         static_cast<const arrow::ExtensionType&>(type).extension_name() == kVariantName;
}

}  // namespace calve::columns
