#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Values of the types geometry and geography, which are stored as well-known binary (WKB).
// This header reads and writes it and its spellings in text, and extent.h finds its bounds.
namespace calve::inline format {

constexpr int kMostGeometryNesting = 64;

// A shape of OGC's Simple Features.
struct Geometry {
  // WKB's numbers. A ring, which is only ever part of a polygon, counts as a line.
  enum Kind { kPoint = 1, kLine, kPolygon, kPoints, kLines, kPolygons, kCollection };

  Kind kind = kPoint;
  bool has_z = false;
  bool has_m = false;
  std::optional<int> srid;          // PostGIS's extended WKB and WKT may have one.
  std::vector<double> coordinates;  // Of a point or line, vertex after vertex.
  std::vector<Geometry> parts;      // Of the other kinds.

  size_t dimensions() const { return 2 + size_t{has_z} + size_t{has_m}; }
};

// Takes ISO's WKB and PostGIS's, in either byte order. It fails with kInvalid.
Geometry ParseWkb(std::string_view bytes);
// Gives ISO's WKB, little-endian, as the spec asks.
std::string ToWkb(const Geometry& geometry);

// Takes well-known text (WKT), WKB in hexadecimal, or GeoJSON. It fails with kInvalid.
Geometry ParseGeometry(std::string_view text);
std::string ToWkt(const Geometry& geometry);

}  // namespace calve::inline format
