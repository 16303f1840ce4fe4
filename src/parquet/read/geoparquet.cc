#include "parquet/read/geoparquet.h"

#include "base/json.h"
#include "columns/encoded_types.h"
#include "format/geo/crs.h"

namespace calve::parquet {

void NoteGeoParquetTypes(const Footer& footer, Fields& columns) {
  const Json note = ParseObjectOrEmpty(footer.NoteOf("geo"));
  const Json* described = Find(note, "columns");
  for (Field& column : columns) {
    const Json* own = described != nullptr ? Find(*described, column.name) : nullptr;
    if (own == nullptr || !own->is_object() || column.type.id != TypeId::kBinary) continue;
    column.type = columns::SpatialTypeOf(*own);
    column.type.name = CrsFrom(column.type.name);
  }
}

}  // namespace calve::parquet
