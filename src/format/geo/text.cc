#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "base/json.h"
#include "base/text.h"
#include "format/geo/wkb.h"

namespace calve::inline format {
namespace {

// In the order of Geometry::Kind.
constexpr std::array<std::string_view, 7> kKindNames = {
    "POINT",           "LINESTRING",   "POLYGON",           "MULTIPOINT",
    "MULTILINESTRING", "MULTIPOLYGON", "GEOMETRYCOLLECTION"};

Geometry::Kind KindNamed(std::string_view name) {
  const auto* found = std::ranges::find_if(
      kKindNames, [&](std::string_view known) { return EqualsIgnoringCase(known, name); });
  if (found == kKindNames.end()) Fail(kInvalid, "'{}' is no kind of geometry", name);
  return static_cast<Geometry::Kind>(found - kKindNames.begin() + 1);
}

Geometry::Kind KindOfParts(Geometry::Kind kind) {
  return kind == Geometry::kPolygon ? Geometry::kLine
                                    : static_cast<Geometry::Kind>(kind - Geometry::kPolygon);
}

void CheckDepth(int depth) {
  if (depth >= kMostGeometryNesting)
    Fail(kInvalid, "it is nested more than {} levels deep", kMostGeometryNesting);
}

// Text need not say how many dimensions it has, but all of its vertices must have as many.
class Dimensions {
 public:
  void Note(size_t count, bool has_m = false) {
    if (count < 2 || count > 4 || (count_ != 0 && count != count_))
      Fail(kInvalid, "its vertices must all have the same 2, 3 or 4 coordinates");
    count_ = count;
    has_m_ |= has_m || count == 4;
  }

  void ApplyTo(Geometry& shape) const {
    shape.has_m = has_m_;
    shape.has_z = count_ > (has_m_ ? 3 : 2);
    for (Geometry& part : shape.parts) ApplyTo(part);
  }

 private:
  size_t count_ = 0;
  bool has_m_ = false;
};

class WktParser {
 public:
  explicit WktParser(std::string_view text) : rest_(text) {}

  Geometry Parse() {
    std::optional<int> srid;
    if (Accept("srid")) {
      Expect("=");
      srid = ParseNumber<int>(Take());
      if (!srid) Fail(kInvalid, "its SRID is no number");
      Expect(";");
    }
    Geometry shape = Tagged(0);
    if (!Peek().empty()) Fail(kInvalid, "other text follows its WKT");
    dimensions_.ApplyTo(shape);
    shape.srid = srid;
    return shape;
  }

 private:
  std::string_view Peek() {
    rest_ = Trim(rest_);
    return rest_.substr(0, std::max<size_t>(1, rest_.find_first_of("(),;= \t\r\n")));
  }

  std::string_view Take() {
    const std::string_view token = Peek();
    rest_.remove_prefix(token.size());
    return token;
  }

  bool Accept(std::string_view token) {
    return EqualsIgnoringCase(Peek(), token) && !Take().empty();
  }

  void Expect(std::string_view token) {
    if (!Accept(token)) Fail(kInvalid, "its WKT lacks a '{}'", token);
  }

  Geometry Tagged(int depth) {
    CheckDepth(depth);
    // PostGIS writes POINTM where ISO has POINT M.
    const std::string word = Lower(Take());
    const size_t end = word.find_last_not_of("zm") + 1;
    const Geometry::Kind kind = KindNamed(word.substr(0, end));
    std::string marks = word.substr(end);
    for (const char* mark : {"z", "m", "zm"}) {
      if (marks.empty() && Accept(mark)) marks = mark;
    }
    if (!marks.empty()) dimensions_.Note(2 + marks.size(), marks.ends_with('m'));
    return Body(kind, depth);
  }

  Geometry Body(Geometry::Kind kind, int depth) {
    Geometry shape{.kind = kind};
    if (Accept("empty")) return shape;
    Expect("(");
    do {
      if (kind <= Geometry::kLine) {
        Vertex(shape);
      } else if (kind == Geometry::kPoints && ParseNumber<double>(Peek())) {
        Vertex(shape.parts.emplace_back());
      } else {
        shape.parts.push_back(kind == Geometry::kCollection ? Tagged(depth + 1)
                                                            : Body(KindOfParts(kind), depth));
      }
    } while (kind != Geometry::kPoint && Accept(","));
    Expect(")");
    return shape;
  }

  void Vertex(Geometry& shape) {
    const size_t before = shape.coordinates.size();
    for (; const auto number = ParseNumber<double>(Peek()); Take())
      shape.coordinates.push_back(*number);
    dimensions_.Note(shape.coordinates.size() - before);
  }

  std::string_view rest_;
  Dimensions dimensions_;
};

Geometry FromCoordinates(Geometry::Kind kind, const Json& items, Dimensions& dimensions) {
  Geometry shape{.kind = kind};
  const auto add_vertex = [&](const Json& vertex) {
    dimensions.Note(vertex.size());
    for (const Json& number : vertex) shape.coordinates.push_back(number);
  };
  if (!items.is_array()) Fail(kInvalid, "its coordinates are no array");
  if (kind == Geometry::kPoint && !items.empty()) add_vertex(items);
  for (const Json& item : items) {
    if (kind == Geometry::kLine) add_vertex(item);
    if (kind > Geometry::kLine)
      shape.parts.push_back(FromCoordinates(KindOfParts(kind), item, dimensions));
  }
  return shape;
}

Geometry FromGeoJson(const Json& json, Dimensions& dimensions, int depth) {
  CheckDepth(depth);
  const Geometry::Kind kind = KindNamed(json.at("type").get<std::string>());
  if (kind != Geometry::kCollection)
    return FromCoordinates(kind, json.at("coordinates"), dimensions);
  Geometry shape{.kind = kind};
  for (const Json& part : json.at("geometries"))
    shape.parts.push_back(FromGeoJson(part, dimensions, depth + 1));
  return shape;
}

// GeoJSON before RFC 7946 could name its CRS, as PostGIS still does.
Geometry ParseGeoJson(std::string_view text) {
  try {
    const Json json = ParseJson(text);
    Dimensions dimensions;
    Geometry shape = FromGeoJson(json, dimensions, 0);
    dimensions.ApplyTo(shape);
    if (const Json* crs = Find(json, "crs"))
      shape.srid =
          ParseNumber<int>(Split(crs->at("properties").at("name").get<std::string>(), ':').back());
    return shape;
  } catch (const Json::exception&) {
    Fail(kInvalid, "it is not a geometry of GeoJSON");
  }
}

void AppendWkt(const Geometry& shape, bool is_tagged, std::string& out) {
  if (is_tagged) {
    const std::string marks = std::string(shape.has_z ? "Z" : "") + (shape.has_m ? "M" : "");
    out += Format("{} {}{}", kKindNames[shape.kind - 1], marks, marks.empty() ? "" : " ");
  }
  const std::vector<double>& numbers = shape.coordinates;
  if (shape.kind == Geometry::kPoint
          ? std::ranges::all_of(numbers, [](double n) { return std::isnan(n); })
          : numbers.empty() && shape.parts.empty()) {
    out += "EMPTY";
    return;
  }
  out += '(';
  for (size_t i = 0; i < numbers.size(); ++i)
    out += Format("{}{}", i == 0 ? "" : i % shape.dimensions() == 0 ? ", " : " ", numbers[i]);
  for (const Geometry& part : shape.parts) {
    if (&part != shape.parts.data()) out += ", ";
    AppendWkt(part, shape.kind == Geometry::kCollection, out);
  }
  out += ')';
}

// GEOS, and so GeoPandas, would refuse the whole column for one such shape.
void CheckLines(const Geometry& shape, bool is_ring) {
  const std::vector<double>& numbers = shape.coordinates;
  const size_t vertices = numbers.size() / shape.dimensions();
  if (shape.kind == Geometry::kLine && vertices > 0) {
    const size_t last = numbers.size() - shape.dimensions();
    if (vertices < (is_ring ? 3 : 2)) Fail(kInvalid, "a line or ring has too few vertices");
    if (is_ring && (numbers[0] != numbers[last] || numbers[1] != numbers[last + 1]))
      Fail(kInvalid, "a polygon's ring does not end where it starts");
  }
  for (const Geometry& part : shape.parts) CheckLines(part, shape.kind == Geometry::kPolygon);
}

}  // namespace

Geometry ParseGeometry(std::string_view text) {
  text = Trim(text);
  if (const auto bytes = text.starts_with('0') ? FromHex(text) : std::nullopt)
    return ParseWkb(*bytes);
  Geometry shape = text.starts_with('{') ? ParseGeoJson(text) : WktParser(text).Parse();
  CheckLines(shape, false);
  return shape;
}

std::string ToWkt(const Geometry& geometry) {
  std::string out;
  AppendWkt(geometry, true, out);
  return out;
}

}  // namespace calve::inline format
