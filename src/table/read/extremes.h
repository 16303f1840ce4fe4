#pragma once

#include "table/read/plan.h"

namespace calve::table {

struct Extreme {
  Value value;  // Null if fewer values were found than were asked for.
  // If false, the search gave up early: enough rows reach `value`, but it may be too modest.
  bool is_exact = true;
};

// Finds the `rank`-th highest or lowest value of a top-level column in the tasks' rows. Bounds need
// not occur in their file, so they only choose the few row groups whose values are read.
Extreme FindExtreme(const Table& table, const Fields& schema, const Field& column,
                    const TaskStream& tasks, int64_t rank, bool is_highest);

}  // namespace calve::table
