// Variants and shapes, in their binary encodings and as text.

#include "columns/arrow_types.h"
#include "columns/column_builder.h"
#include "columns/variant/shredding.h"
#include "columns/variant/variants.h"
#include "format/geo/extent.h"
#include "target.h"

namespace calve::fuzz {
namespace {

const Strings kDocuments = {
    R"({"id": 7, "user": {"name": "é", "tags": [1, null, {"id": 2.5}]}, "ok": true})",
    R"([1e999, 0.12345678901234567890123, -0, "a string that is longer than sixty-three bytes, so it is no short one"])",
    "12"};
const Strings kShapes = {
    "SRID=4326;POINT ZM (1 2 3 4)", "MULTIPOLYGON (((170 80, -170 80, 0 85, 170 80)), EMPTY)",
    "GEOMETRYCOLLECTION (MULTIPOINT (1 2, (3 4)), LINESTRING (0 0, 180 0), POINT EMPTY)",
    R"({"type": "GeometryCollection", "geometries": [{"type": "Polygon", "coordinates": [[[1, 2], [3, 4], [5, 0], [1, 2]]]}]})"};

std::function<Inputs()> Seeds(const Strings& texts,
                              const std::function<std::string(const std::string&)>& encode) {
  return [=] {
    Inputs inputs;
    for (const std::string& text : texts) inputs.push_back({.parts = {encode(text)}});
    return inputs;
  };
}

std::string VariantOf(const std::string& json) {
  VariantBuilder variant;
  if (!columns::AddJson(json, variant)) Fail(kInvalid, "it is not JSON");
  return variant.Joined();
}

void RunVariant(const std::string&, const std::string& bytes) {
  const JoinedVariant given(bytes);
  given.value.Validate();
  given.value.ToJson();
  columns::ColumnBuilder builder({.type = Primitive(TypeId::kVariant)});
  for (const std::string& row : {bytes, VariantOf(kDocuments[0])}) builder.Add(row);
  const Column column = builder.Finish();
  const Type type = columns::ChooseShredding({column}, 2);
  const Column shredded = columns::Relabel(columns::Shred(*column, type), columns::ToArrow(type));
  const Column back = columns::Unshred(shredded, type);
  Require(columns::Variants(*back)[0].Canonical() == given.value.Canonical(),
          "shredding changes a value");
}

void RunWkb(const std::string&, const std::string& bytes) {
  const Geometry shape = ParseWkb(bytes);
  Require(ToWkt(ParseWkb(ToWkb(shape))) == ToWkt(shape), "WKB changes a shape");
  Extent extent;
  extent.Add(shape, Primitive(Pick(bytes, 2) == 0 ? TypeId::kGeometry : TypeId::kGeography));
  const std::optional<Box> box = extent.ToBox();
  Require(!box || extent.Intersects(*box), "a shape is outside its box");
}

std::string WkbOf(const std::string& text) { return ToWkb(ParseGeometry(text)); }

}  // namespace

Targets EncodedTargets() {
  const auto after = [](auto encode, auto run) {
    return [=](const std::string& file, const std::string& text) { run(file, encode(text)); };
  };
  return {{"variant", Seeds(kDocuments, VariantOf), RunVariant},
          {"variant-json", Seeds(kDocuments, std::identity()), after(VariantOf, RunVariant)},
          {"wkb", Seeds(kShapes, WkbOf), RunWkb},
          {"wkt", Seeds(kShapes, std::identity()), after(WkbOf, RunWkb)}};
}

}  // namespace calve::fuzz
