#pragma once

#include "columns/column.h"
#include "format/variant/builder.h"

// Columns of variants. json.h and AddToVariant make them, and shredding.h converts them from and to
// the typed columns of a Parquet file.
namespace calve::columns {

// A view of a variant column.
class Variants {
 public:
  explicit Variants(const arrow::ArrayData& column)
      : metadata_(*column.child_data[0]), values_(*column.child_data[1]), offset_(column.offset) {}

  // The row must not be null. The result is valid until the next call.
  Variant operator[](int64_t row) {
    keys_ = VariantKeys(metadata_[offset_ + row]);
    return {keys_, values_[offset_ + row]};
  }

 private:
  ByteStrings metadata_;
  ByteStrings values_;
  int64_t offset_;
  VariantKeys keys_;
};

// Adds JSON as json.h says. It returns false unless the text is one JSON value, with no key twice
// in one object.
bool AddJson(std::string_view text, VariantBuilder& out);
// Adds a row of a column that has the Arrow type for `type`. A struct or map becomes an object.
void AddToVariant(const arrow::ArrayData& column, int64_t row, const Type& type,
                  VariantBuilder& out);

// Whether a field of type `wanted` that has a path takes values of this type.
bool PathTakes(TypeId wanted, TypeId type);
// Large numbers are rounded, as in a cast of SQL.
Column LongsToDoubles(const Column& longs);
// Returns what a field with a path gives of these variants. A variant's null counts as missing.
Column Extract(const arrow::ArrayData& variants, const Field& part);

}  // namespace calve::columns
