#pragma once

#include <string>
#include <vector>

#include "columns/batch.h"
#include "format/schema/schema.h"
#include "parquet/format.h"

// Takes nested columns apart into the leaves and levels that Parquet stores.
namespace calve::parquet {

struct Leaf {
  struct Step {
    TypeId type;
    bool required;
    int position;  // Among the fields of its parent.
  };

  int id;
  Type type;
  std::string name;  // Dotted, as Iceberg has it.
  Strings path;      // As Parquet has it.
  std::vector<Step> steps;
  Level max_definition = 0;
  Level max_repetition = 0;
};

std::vector<Leaf> LeavesOf(const Fields& fields);
Physical PhysicalOf(const Type& type);

struct Shredded {
  const arrow::ArrayData* values;
  int64_t count;
  // If there are no levels, the values are `count` rows from `first`, and none is null.
  int64_t first;
  std::vector<Level> definitions;
  std::vector<Level> repetitions;
  std::vector<int64_t> rows;  // Of the values that are not null.
};

// Some rows of the leaf's top-level column. A null in a required field is refused.
Shredded Shred(const Leaf& leaf, const arrow::ArrayData& column, int64_t offset, int64_t length);

}  // namespace calve::parquet
