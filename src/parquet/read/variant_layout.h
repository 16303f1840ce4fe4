#pragma once

#include "parquet/read/footer.h"

// How a file has shredded a variant, in the terms of columns/variant/shredding.h.
namespace calve::parquet {

// The columns from which to rebuild the values at a path, or all of the variant.
struct VariantColumns {
  Type type;        // A struct, whose fields have no ids.
  Strings node;     // The keys that lead to the last shredded node on the path.
  Strings further;  // The keys after those.
};
// Without `typed`, it leaves out the `typed_value` of the last node.
VariantColumns ColumnsAlong(const Footer& footer, const StoredField& variant, const Strings& keys,
                            bool typed = true);

// A path that ends at a primitive `typed_value`.
struct TypedLeaf {
  const StoredField* field;
  Type type;
  bool is_complete;  // Whether the row group has no other value at the path, but for nulls.
};
std::optional<TypedLeaf> FindTypedLeaf(const Footer& footer, int row_group,
                                       const StoredField& variant, const Strings& keys);

}  // namespace calve::parquet
