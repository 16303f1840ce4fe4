#include "format/geo/wkb.h"

#include <cmath>

#include "base/bytes.h"

namespace calve::inline format {
namespace {

// ISO adds these to the kind, and PostGIS sets flags instead.
constexpr uint32_t kIsoZ = 1000;
constexpr uint32_t kIsoM = 2000;
constexpr uint32_t kFlagZ = 0x80000000;
constexpr uint32_t kFlagM = 0x40000000;
constexpr uint32_t kFlagSrid = 0x20000000;

class WkbReader {
 public:
  explicit WkbReader(std::string_view bytes) : in_(bytes) {}

  Geometry ReadAll() {
    Geometry geometry = Read(0);
    if (!in_.rest().empty()) Fail(kInvalid, "other bytes follow its WKB");
    return geometry;
  }

 private:
  void Require(size_t bytes) const {
    if (bytes > in_.rest().size()) Fail(kInvalid, "its WKB is cut short");
  }

  template <class T>
  T Number() {
    Require(sizeof(T));
    return is_big_endian_ ? SwapBytes(in_.Fixed<T>()) : in_.Fixed<T>();
  }

  void ReadVertices(Geometry& shape, size_t count) {
    Require(count * shape.dimensions() * sizeof(double));
    shape.coordinates.resize(count * shape.dimensions());
    for (double& coordinate : shape.coordinates) coordinate = Number<double>();
  }

  Geometry ReadHeader() {
    const auto order = Number<uint8_t>();
    if (order > 1) Fail(kInvalid, "it is not WKB");
    is_big_endian_ = order == 0;
    const auto flags = Number<uint32_t>();
    const uint32_t code = flags & ~(kFlagZ | kFlagM | kFlagSrid);
    const uint32_t kind = code % kIsoZ;
    if (kind < Geometry::kPoint || kind > Geometry::kCollection || code >= 2 * kIsoM) {
      Fail(kInvalid, "its WKB has the type {}, and Iceberg has no curves or surfaces", code);
    }
    Geometry shape{.kind = static_cast<Geometry::Kind>(kind),
                   .has_z = (flags & kFlagZ) != 0 || code % kIsoM >= kIsoZ,
                   .has_m = (flags & kFlagM) != 0 || code >= kIsoM};
    if ((flags & kFlagSrid) != 0) shape.srid = Number<int32_t>();
    return shape;
  }

  Geometry Read(int depth) {
    if (depth >= kMostGeometryNesting)
      Fail(kInvalid, "it is nested more than {} levels deep", kMostGeometryNesting);
    Geometry shape = ReadHeader();
    if (shape.kind <= Geometry::kLine) {
      ReadVertices(shape, shape.kind == Geometry::kPoint ? 1 : Number<uint32_t>());
      return shape;
    }
    for (auto left = Number<uint32_t>(); left > 0; --left) {
      if (shape.kind == Geometry::kPolygon) {
        shape.parts.push_back(
            {.kind = Geometry::kLine, .has_z = shape.has_z, .has_m = shape.has_m});
        ReadVertices(shape.parts.back(), Number<uint32_t>());
        continue;
      }
      const Geometry& part = shape.parts.emplace_back(Read(depth + 1));
      if (shape.kind != Geometry::kCollection && part.kind != shape.kind - Geometry::kPolygon)
        Fail(kInvalid, "a part of its WKB is of the wrong kind");
    }
    return shape;
  }

  ByteReader in_;
  bool is_big_endian_ = false;
};

void AppendWkb(const Geometry& shape, bool is_ring, std::string& out) {
  const auto append = [&](size_t number) { out += BytesOf(static_cast<uint32_t>(number)); };
  if (!is_ring) {
    out += '\1';
    append(shape.kind + (shape.has_z ? kIsoZ : 0) + (shape.has_m ? kIsoM : 0));
  }
  if (shape.kind == Geometry::kLine) append(shape.coordinates.size() / shape.dimensions());
  if (shape.kind > Geometry::kLine) append(shape.parts.size());
  // An empty point has NaN for each coordinate.
  if (shape.kind == Geometry::kPoint && shape.coordinates.empty()) {
    for (size_t i = 0; i < shape.dimensions(); ++i) out += BytesOf(std::nan(""));
  }
  for (const double coordinate : shape.coordinates) out += BytesOf(coordinate);
  for (const Geometry& part : shape.parts) AppendWkb(part, shape.kind == Geometry::kPolygon, out);
}

}  // namespace

Geometry ParseWkb(std::string_view bytes) { return WkbReader(bytes).ReadAll(); }

std::string ToWkb(const Geometry& geometry) {
  std::string out;
  AppendWkb(geometry, false, out);
  return out;
}

}  // namespace calve::inline format
