#include "format/geo/crs.h"

#include "base/fail.h"
#include "base/json.h"

namespace calve::inline format {
namespace {

// Returns "AUTHORITY:CODE" if the definition ends in an identifier, as the CRS's own one does.
std::string IdOfWkt(std::string_view wkt) {
  for (const std::string_view start : {"ID[\"", "AUTHORITY[\""}) {
    const size_t at = wkt.rfind(start);
    if (at == std::string_view::npos) continue;
    std::string id(wkt.substr(at + start.size()));
    std::erase_if(id, [](char c) { return c == '"' || IsSpace(c); });
    const Strings parts = Split(id.substr(0, id.find(']')), ',');
    if (parts.size() == 2 && id.substr(std::min(id.find(']'), id.size())) == "]]")
      return Join(parts, ":");
  }
  return std::string(wkt);
}

}  // namespace

std::string CrsFrom(std::string_view definition) {
  std::string name = IdOfWkt(Trim(definition));
  const Json projjson = ParseObjectOrEmpty(name);
  if (const Json* id = Find(projjson, "id"); id != nullptr && id->is_object()) {
    const Properties members = ToProperties(*id);
    name = Format("{}:{}", GetText(members, "authority"), GetText(members, "code"));
  }
  // WKB always has the longitude first, so these are the same.
  const std::string lower = Lower(name);
  return lower.empty() || lower == "epsg:4326" || lower == "srid:4326" || lower == "ogc:crs84"
             ? std::string(kDefaultCrs)
             : name;
}

std::string CrsOfSrid(int srid) { return srid <= 0 ? "SRID:0" : CrsFrom(Format("EPSG:{}", srid)); }

bool IsSameCrs(std::string_view a, std::string_view b) {
  const auto plain = [](std::string_view crs) {
    const std::string lower = Lower(CrsFrom(crs));
    const auto srid = lower.starts_with("srid:") ? ParseNumber<int>(lower.substr(5)) : std::nullopt;
    return srid ? Lower(CrsOfSrid(*srid)) : lower;
  };
  return plain(a) == plain(b);
}

std::string WkbFor(const Geometry& shape, const Type& type) {
  const int srid = shape.srid.value_or(0);
  if (srid > 0 && !type.name.ends_with(Format(":{}", srid)) &&
      !IsSameCrs(CrsOfSrid(srid), type.name))
    Fail(kInvalid, "it has the SRID {}", srid);
  return ToWkb(shape);
}

}  // namespace calve::inline format
