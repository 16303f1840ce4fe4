#pragma once

#include "format/variant/builder.h"
#include "sql/duckdb/database.h"

// DuckDB's VARIANT has an encoding of its own. These convert between that and Parquet's.
namespace calve::sql {

void ImportVariants(const arrow::ArrayData& column, int64_t first, int64_t count,
                    duck::Vector& out);
// `out` is a struct of two blobs, for the metadata and the value.
void ExportVariants(duck::Vector& variants, duck::idx_t count, duck::Vector& out);
// Returns the joined variant, or null.
Value ExportVariant(const duck::Value& variant);

// Casts to text, or to JSON if `out` has that type. An object or array is JSON either way; DuckDB's
// own cast fails on some keys.
void ToTexts(duck::Vector& variants, duck::idx_t count, duck::Vector& out);

// Gives each row's element at a position of an array. DuckDB 1.5.1's own function gives another
// element once a variant has more than 256 values.
void ExtractElements(duck::Vector& variants, duck::idx_t count, uint32_t position,
                     duck::Vector& out);

}  // namespace calve::sql
