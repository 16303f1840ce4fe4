#pragma once

#include "base/bytes.h"
#include "table/read/plan.h"

namespace calve::table {

// How far reading runs ahead of a consumer that streams.
constexpr int64_t kReadAheadBytes = 96 * kMiB;

// Reads the tasks on all cores, and gives their rows in order. `columns` are chosen from `schema`.
RowStream ReadTasks(const Table& table, const Fields& schema, const Fields& columns,
                    TaskStream tasks, int64_t read_ahead_bytes = kReadAheadBytes);

// Gives the next run of rows, or nullptr after the last. One thread calls it at a time.
using Parts = std::function<BatchStream()>;

// For a consumer with threads of its own: each part is decoded by the thread that reads it. A large
// row group becomes several parts if the tasks have too few for `threads`.
Parts SplitTasks(const Table& table, const Fields& schema, const Fields& columns, TaskStream tasks,
                 int threads);

}  // namespace calve::table
