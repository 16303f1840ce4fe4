#include "format/geo/extent.h"

#include <algorithm>
#include <numbers>

#include "base/bytes.h"

namespace calve::inline format {
namespace {

constexpr double kRadiansPerDegree = std::numbers::pi / 180;

struct Vector {
  static Vector At(double longitude, double latitude) {
    const double radius = std::cos(latitude * kRadiansPerDegree);
    return {radius * std::cos(longitude * kRadiansPerDegree),
            radius * std::sin(longitude * kRadiansPerDegree),
            std::sin(latitude * kRadiansPerDegree)};
  }
  Vector Cross(const Vector& b) const {
    return {(y * b.z) - (z * b.y), (z * b.x) - (x * b.z), (x * b.y) - (y * b.x)};
  }
  double Dot(const Vector& b) const { return (x * b.x) + (y * b.y) + (z * b.z); }

  double x, y, z;
};

// Adds the latitude at which the shorter arc from `a` to `b` turns, if it does.
void AddTurningLatitude(const Vector& a, const Vector& b, Interval& latitudes) {
  constexpr double kRounding = 1e-7;
  const Vector normal = a.Cross({b.x - a.x, b.y - a.y, b.z - a.z});
  const double climb_at_a = normal.Cross(a).z;
  if (climb_at_a * normal.Cross(b).z >= 0) return;
  const double top =
      std::atan2(std::hypot(normal.x, normal.y), std::abs(normal.z)) / kRadiansPerDegree;
  latitudes.Add(std::copysign(std::min(top + kRounding, 90.0), climb_at_a));
}

bool Overlap(Interval a, Interval b) { return std::max(a.low, b.low) <= std::min(a.high, b.high); }

// The one or two plain intervals that a box's x stands for.
std::array<Interval, 2> SidesOf(Interval x) {
  if (!x.empty()) return {x, {}};
  return {Interval{x.low, HUGE_VAL}, Interval{-HUGE_VAL, x.high}};
}

}  // namespace

bool Box::Intersects(const Box& other) const {
  for (const Interval own : SidesOf(x)) {
    for (const Interval side : SidesOf(other.x)) {
      if (Overlap(own, side)) return Overlap(y, other.y);
    }
  }
  return false;
}

std::string Box::Corner(double Interval::* end) const {
  std::string bytes = std::string(BytesOf(x.*end)).append(BytesOf(y.*end));
  if (!z.empty() || !m.empty()) bytes += BytesOf(z.empty() ? std::nan("") : z.*end);
  if (!m.empty()) bytes += BytesOf(m.*end);
  return bytes;
}

std::optional<Box> Box::FromCorners(std::string_view lower, std::string_view upper) {
  constexpr size_t kEach = sizeof(double);
  // Some writers have given plain bounds of the WKB, whose size is odd unless they are cut at 16.
  const auto is_point = [](std::string_view bytes) {
    const bool is_wkb = bytes.size() == 2 * kEach && bytes[0] == 1 &&
                        bytes.substr(3, 2) == std::string(2, 0) && bytes[1] != 0;
    return bytes.size() % kEach == 0 && bytes.size() >= 2 * kEach && bytes.size() <= 4 * kEach &&
           !is_wkb;
  };
  if (!is_point(lower) || !is_point(upper)) return std::nullopt;
  const Box box{.x = {Load<double>(lower.data()), Load<double>(upper.data())},
                .y = {Load<double>(&lower[kEach]), Load<double>(&upper[kEach])}};
  return box.IsKnown() ? std::optional(box) : std::nullopt;
}

void Extent::AddLongitudes(double from, double to) {
  if (from < 0) west_.Add({from, std::min(to, 0.0)});
  if (to >= 0) east_.Add({std::max(from, 0.0), to});
}

void Extent::AddEdges(const Geometry& line, bool is_ring, bool is_spherical) {
  const std::vector<double>& numbers = line.coordinates;
  const size_t step = line.dimensions();
  double winding = 0;    // The degrees that the ring goes east.
  double northward = 0;  // The same, weighted by how far north it is.
  // A ring also gets the edge back to its start, in case its writer has left it open.
  for (size_t from = 0; from + (is_ring ? 0 : step) < numbers.size(); from += step) {
    const size_t i = (from + step) % numbers.size();
    const auto [west, east] = std::minmax(numbers[from], numbers[i]);
    const Vector a = Vector::At(numbers[from], numbers[from + 1]);
    const Vector b = Vector::At(numbers[i], numbers[i + 1]);
    if (std::isnan(a.x + b.x)) continue;
    if (east - west > 180) {
      AddLongitudes(east, 180);
      AddLongitudes(-180, west);
    } else {
      AddLongitudes(west, east);
    }
    Interval latitudes{std::min(numbers[from + 1], numbers[i + 1]),
                       std::max(numbers[from + 1], numbers[i + 1])};
    AddTurningLatitude(a, b, latitudes);
    // On the ellipsoid, an edge strays from the great circle by less than this, unless its ends are
    // nearly opposite. Then it can go anywhere.
    const double cosine = a.Dot(b);
    const double stray = cosine < (is_spherical ? -1 + 1e-15 : -0.9) ? 180
                         : is_spherical                              ? 0
                                                                     : 1 - cosine;
    box_.y.Add({std::max(latitudes.low - stray, -90.0), std::min(latitudes.high + stray, 90.0)});
    const double eastward = std::remainder(numbers[i] - numbers[from], 360);
    winding += eastward;
    northward += eastward * (a.z + b.z);
  }
  if (is_ring && std::abs(winding) > 180) box_.y.Add(northward * winding >= 0 ? 90 : -90);
}

void Extent::Add(const Geometry& shape, const Type& type) {
  const bool is_geography = type.id == TypeId::kGeography;
  const std::vector<double>& numbers = shape.coordinates;
  for (size_t i = 0; i < numbers.size(); i += shape.dimensions()) {
    if (is_geography && (std::abs(numbers[i]) > 180 || std::abs(numbers[i + 1]) > 90)) {
      Fail(kInvalid, "a geography has the vertex ({} {}), which is no longitude and latitude",
           numbers[i], numbers[i + 1]);
    }
    (!is_geography ? box_.x : numbers[i] < 0 ? west_ : east_).Add(numbers[i]);
    box_.y.Add(numbers[i + 1]);
    if (is_geography && std::abs(numbers[i + 1]) == 90) AddLongitudes(-180, 180);
    if (shape.has_z) box_.z.Add(numbers[i + 2]);
    if (shape.has_m) box_.m.Add(numbers[i + shape.dimensions() - 1]);
  }
  const bool is_spherical = type.edges == Edges::kSpherical;
  if (is_geography && shape.kind == Geometry::kLine) AddEdges(shape, false, is_spherical);
  for (const Geometry& part : shape.parts) Add(part, type);
  if (is_geography && shape.kind == Geometry::kPolygon && !shape.parts.empty())
    AddEdges(shape.parts[0], true, is_spherical);
}

void Extent::Add(const Extent& other) {
  for (const auto axis : {&Box::x, &Box::y, &Box::z, &Box::m}) (box_.*axis).Add(other.box_.*axis);
  west_.Add(other.west_);
  east_.Add(other.east_);
}

bool Extent::Intersects(const Box& box) const {
  return std::ranges::any_of(std::array{box_.x, west_, east_}, [&](Interval x) {
    return !x.empty() && box.Intersects({.x = x, .y = box_.y});
  });
}

std::optional<Box> Extent::ToBox() const {
  Box box = box_;
  box.x.Add(west_);
  box.x.Add(east_);
  if (box.x.empty() || box.y.empty()) return std::nullopt;
  const bool has_both_sides = !west_.empty() && !east_.empty();
  if (has_both_sides && east_.low - west_.high > 360 - (east_.high - west_.low))
    box.x = {east_.low, west_.high};
  return box;
}

}  // namespace calve::inline format
