#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>

#include "base/fail.h"

namespace calve::inline base {

// Division that rounds down, for a positive divisor.
template <class T>
constexpr T FloorDivide(T value, T divisor) {
  return (value / divisor) - (value % divisor < 0 ? 1 : 0);
}

constexpr int64_t CeilDivide(int64_t value, int64_t divisor) {
  return -FloorDivide(-value, divisor);
}

constexpr __int128 PowerOfTen(int exponent) {
  __int128 power = 1;
  while (exponent-- > 0) power *= 10;
  return power;
}

// Fails if a count or size from a file is beyond ±2^48. No real count comes near that limit, and
// counts within it can be added up without checks for overflow.
inline void CheckCounts(std::initializer_list<std::optional<int64_t>> counts) {
  constexpr int64_t kMost = int64_t{1} << 48;
  for (const std::optional<int64_t>& count : counts) {
    if (count && (*count > kMost || *count < -kMost))
      Fail(kCorrupt, "it has the impossible count or size {}", *count);
  }
}

// Adds `steps` to a table's id, sequence number or time, and fails as kCorrupt on overflow.
template <class T>
T CheckedIncrement(T number, int64_t steps = 1) {
  T sum = 0;
  if (__builtin_add_overflow(number, steps, &sum))
    Fail(kCorrupt, "the table has an id or counter at {}, and no room to count on", number);
  return sum;
}

}  // namespace calve::inline base
