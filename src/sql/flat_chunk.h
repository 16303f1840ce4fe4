#pragma once

#include "data/batch.h"
#include "sql/duckdb_api.h"

// DuckDB's own export to Arrow costs as much as reading the rows did. Numbers, times and text,
// which most results consist of, are laid out nearly alike on both sides, and are copied here.
namespace calve::duck {

// Whether CopyFlatChunk takes a result for which DuckDB has given this schema.
bool IsFlat(const arrow::Schema& schema);
Batch CopyFlatChunk(Handle chunk, const arrow::Schema& schema);

}  // namespace calve::duck
