#pragma once

#include <cstddef>
#include <functional>

namespace calve {

// The cores that this process may use, or CALVE_THREADS.
int Cores();

// Calls `body` with 0 to count - 1 on this thread and whichever shared threads are idle, and
// rethrows the first exception. Calls may nest: the caller never waits for a free thread.
void ParallelFor(size_t count, const std::function<void(size_t)>& body);

// The same, on this thread alone unless `worthwhile`.
void ParallelForIf(bool worthwhile, size_t count, const std::function<void(size_t)>& body);

}  // namespace calve
