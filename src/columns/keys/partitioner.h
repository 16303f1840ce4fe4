#pragma once

#include <vector>

#include "columns/batch.h"
#include "format/schema/layout.h"

namespace calve::columns {

// Rows grouped by partition. `order` lists the row numbers, which run across batches, by group.
struct Grouping {
  struct Group {
    Values tuple;
    int32_t first;  // The group's start in `order`.
    int32_t rows;
  };

  std::vector<Group> groups;
  std::vector<int32_t> order;
};

// Within a group, rows keep their order.
Grouping GroupByPartition(const Batches& batches, const PartitionSpec& spec, const Fields& schema);

}  // namespace calve::columns
