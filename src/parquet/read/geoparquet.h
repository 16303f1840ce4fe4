#pragma once

#include "parquet/read/footer.h"

namespace calve::parquet {

// Before Parquet had spatial types, GeoParquet described binary columns in a note of the footer.
// This gives them their types.
void NoteGeoParquetTypes(const Footer& footer, Fields& columns);

}  // namespace calve::parquet
