#pragma once

#include <vector>

#include "columns/batch.h"
#include "format/schema/layout.h"

namespace calve::columns {

// The rows of some batches, numbered through, grouped by partition.
struct Grouping {
  struct Group {
    Values tuple;
    int32_t first;  // In `order`.
    int32_t rows;
  };

  std::vector<Group> groups;
  std::vector<int32_t> order;
};

// Within a group, rows keep their order.
Grouping GroupByPartition(const Batches& batches, const PartitionSpec& spec, const Fields& schema);

}  // namespace calve::columns
