#pragma once

#include <optional>

#include "base/json_fwd.h"
#include "columns/batch.h"
#include "format/schema/schema.h"

// Arrow's extension types for variant (arrow.parquet.variant), and for geometry and geography
// (geoarrow.wkb). They are not registered, as that would change them for the whole process.
namespace calve::columns {

// `type` must be encoded. A spatial one's reference system may be empty, for "not stated".
ArrowType ExtensionFor(const Type& type, const ArrowType& storage);
// Reads "crs" and "edges", as GeoArrow and GeoParquet have them.
Type SpatialTypeOf(const Json& json);
// Returns the encoded type that a field's extension stands for, if any.
std::optional<Type> EncodedTypeOf(const arrow::Field& field);
bool IsVariant(const arrow::DataType& type);

}  // namespace calve::columns
