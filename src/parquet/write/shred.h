#pragma once

#include <string>
#include <vector>

#include "columns/batch.h"
#include "format/schema/schema.h"
#include "parquet/format.h"

// Takes nested columns apart into the leaves and levels that Parquet stores.
namespace calve::parquet {

// A primitive field, and the steps that lead to it from its top-level column.
struct Leaf {
  struct Step {
    TypeId type;
    bool required;
    int position;  // Among the fields of its parent.
  };

  int id;  // Within a variant, that of the variant.
  Type type;
  std::string name;  // Dotted, as Iceberg has it.
  Strings path;      // As Parquet has it.
  std::vector<Step> steps;
  Level max_definition = 0;
  Level max_repetition = 0;
  size_t variant_depth = 0;  // Within a variant, the length of the variant's own path.
};

// A variant is one leaf, unless its type has the fields that store it.
std::vector<Leaf> LeavesOf(const Fields& fields);
Physical PhysicalOf(const Type& type);

struct Shredded {
  const arrow::ArrayData* values;
  int64_t count;
  // If there are no levels, the values are `count` rows from `first`, and none is null.
  int64_t first;
  std::vector<Level> definitions;
  std::vector<Level> repetitions;
  std::vector<int64_t> rows;  // The rows of `values` that are not null.
};

// Shreds rows of the leaf's top-level column. Fails if a required field is null.
Shredded Shred(const Leaf& leaf, const arrow::ArrayData& column, int64_t offset, int64_t length);

}  // namespace calve::parquet
