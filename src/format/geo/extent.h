#pragma once

#include <cmath>
#include <optional>
#include <string>
#include <string_view>

#include "format/geo/wkb.h"
#include "format/schema/schema.h"

namespace calve::inline format {

// The numbers from `low` to `high`. It starts empty, and ignores NaN.
struct Interval {
  double low = HUGE_VAL;
  double high = -HUGE_VAL;

  bool empty() const { return low > high; }
  void Add(double number) { Add({number, number}); }
  void Add(Interval other) {
    if (other.low < low) low = other.low;
    if (other.high > high) high = other.high;
  }
};

// A bounding box. If `x.low` is above `x.high`, it runs east from the one, across the antimeridian,
// to the other.
struct Box {
  Interval x;
  Interval y;
  Interval z;
  Interval m;

  // Both look only at x and y.
  bool Intersects(const Box& other) const;
  bool IsKnown() const { return y.low <= y.high && !std::isnan(x.low) && !std::isnan(x.high); }

  // The spec's form of a corner in bounds. FromCorners gives nothing for bytes that are no box.
  std::string Corner(double Interval::* end) const;
  static std::optional<Box> FromCorners(std::string_view lower, std::string_view upper);
};

// The space that some shapes take. The edges of a geography are curves on the globe, which bulge
// toward the pole and may cross the antimeridian. Its polygon is the smaller side of its ring.
class Extent {
 public:
  // `type` is that of the column. It fails if a geography's vertex is no longitude and latitude.
  void Add(const Geometry& shape, const Type& type);
  void Add(const Extent& other);

  bool Intersects(const Box& box) const;
  // Returns nothing if there is no vertex.
  std::optional<Box> ToBox() const;

 private:
  void AddLongitudes(double from, double to);
  void AddEdges(const Geometry& line, bool is_ring, bool is_spherical);

  Box box_;  // A geography's x is in the next two instead, so that the two sides stay apart.
  Interval west_;
  Interval east_;
};

}  // namespace calve::inline format
