#pragma once

#include <vector>

#include "columns/batch.h"
#include "format/schema/schema.h"

// Parquet's shredding of variants, which keeps frequent fields in typed columns of their own.
//
// A *node* is a struct with the fields `value`, `typed_value` or both. A value that has the type of
// `typed_value` is there, and any other is encoded in `value`. For an object, `typed_value` is a
// struct with a node for each shredded key, and `value` has the other members. For an array, it is
// a list of nodes. A shredded variant is a node that also has the field `metadata`.
namespace calve::columns {

constexpr const char* kMetadataField = "metadata";
constexpr const char* kValueField = "value";
constexpr const char* kTypedField = "typed_value";

// Returns the struct that suits up to `sample_rows` of these variants. It shreds no array.
Type ChooseShredding(const std::vector<Column>& variants, int64_t sample_rows);
// `type` must come from ChooseShredding. Integers become 64 bits wide.
Column Shred(const arrow::ArrayData& variants, const Type& type);

// Returns the variants of a column that has the Arrow type for the struct `type`. With `keys`, it
// returns those of the node that they lead to, and null where that is missing.
Column Unshred(const Column& shredded, const Type& type, const Strings& keys = {});

}  // namespace calve::columns
