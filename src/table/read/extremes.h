#pragma once

#include "table/read/plan.h"

namespace calve::table {

struct Extreme {
  Value value;  // Null if fewer values were found than were asked for.
  // If false, the search gave up early: enough rows reach `value`, but it may be too modest.
  bool is_exact = true;
};

// Finds the `rank`-th highest or lowest value of a top-level column in the tasks' rows. A bound
// need not occur in its file, so unless a footer says that it does, it only chooses what is read.
Extreme FindExtreme(const Table& table, const Fields& schema, const Field& column,
                    const TaskStream& tasks, int64_t rank, bool is_highest);

}  // namespace calve::table
