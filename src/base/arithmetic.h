#pragma once

#include <cstdint>

namespace calve {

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

}  // namespace calve
