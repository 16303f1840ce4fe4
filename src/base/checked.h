#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>

#include "base/fail.h"

// Numbers that a file gave, which may be anything.
namespace calve {

// No real count of rows or bytes comes near, so that sums of those that pass need no check.
inline void CheckCounts(std::initializer_list<std::optional<int64_t>> counts) {
  constexpr int64_t kMost = int64_t{1} << 48;
  for (const std::optional<int64_t>& count : counts) {
    if (count && (*count > kMost || *count < -kMost))
      Fail(kCorrupt, "it has the impossible count or size {}", *count);
  }
}

// An id, a sequence number or a time of a table, so many steps on.
template <class T>
T Advanced(T number, int64_t steps = 1) {
  T sum = 0;
  if (__builtin_add_overflow(number, steps, &sum))
    Fail(kCorrupt, "the table has an id or counter at {}, and no room to count on", number);
  return sum;
}

}  // namespace calve
