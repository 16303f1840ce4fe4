#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "format/geo/wkb.h"
#include "format/schema/schema.h"

// Coordinate reference systems (CRS), which say what a shape's coordinates mean.
namespace calve::inline format {

// Returns the name for a new column's type, given a source's name or its definition in PROJJSON or
// WKT. A definition without an identifier comes back as it is, and no table takes that.
std::string CrsFrom(std::string_view definition);
// The CRS that PostGIS and Spark mean by a number.
std::string CrsOfSrid(int srid);
bool IsSameCrs(std::string_view a, std::string_view b);

// Returns the WKB to store in a column of this type. It fails if the shape names another CRS.
std::string WkbFor(const Geometry& shape, const Type& type);

}  // namespace calve::inline format
