#pragma once

#include <vector>

#include "expr/bounds.h"
#include "format/manifest/manifest.h"
#include "parquet/read/field_reader.h"

namespace calve::parquet {

struct RowRange {
  int64_t begin;
  int64_t end;
};

// The rows of a row group that statistics and Bloom filters cannot rule out, and the filter still
// to apply to them.
struct Candidates {
  Expr residual;
  std::vector<RowRange> ranges;
};

// In both functions, `file` tells whether there are NaNs, which Parquet's statistics do not.
expr::Bounds BoundsOf(const StoredFile& stored_file, int row_group, const Field& field,
                      const DataFile& file);
// Returns the row group's highest or lowest value, or null unless the footer is sure of it.
Value ExtremeOf(const StoredFile& stored_file, int row_group, const Field& field, bool is_highest);
// Returns nullopt unless all of the column's pages in the row group use its dictionary.
std::optional<int64_t> DictionarySize(const StoredFile& stored_file, int row_group,
                                      const Field& field);
// Whether all of the row group's values at a field's path are in one column of the field's type.
bool HasAllAt(const StoredFile& stored_file, int row_group, const Field& part);
Candidates Prune(const StoredFile& stored_file, int row_group, const Expr& filter,
                 const DataFile& file);

}  // namespace calve::parquet
