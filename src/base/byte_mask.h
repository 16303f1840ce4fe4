#pragma once

#include <cstddef>
#include <cstdint>

#include "base/bytes.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

// Searches 64 bytes at once. Bit i of a mask stands for byte i. The tests compare the code for x86
// with the portable version.
namespace calve::inline base {

constexpr size_t kMaskBytes = 64;
// A byte times this fills a word.
constexpr uint64_t kEachByte = 0x0101010101010101;

inline uint64_t PortableMaskOf(const char* bytes, char wanted) {
  constexpr uint64_t kLow = kEachByte * 0x7F;
  uint64_t mask = 0;
  for (size_t at = 0; at < kMaskBytes; at += 8) {
    const uint64_t word = Load<uint64_t>(bytes + at) ^ (kEachByte * static_cast<uint8_t>(wanted));
    const uint64_t zeros = ~(((word & kLow) + kLow) | word | kLow);
    // The product gathers the highest bit of each byte.
    mask |= (((zeros >> 7) * 0x0102040810204080) >> 56) << at;
  }
  return mask;
}

// Returns the places of `wanted`.
inline uint64_t MaskOf(const char* bytes, char wanted) {
#ifdef __SSE2__
  uint64_t mask = 0;
#pragma GCC unroll 4
  for (size_t at = 0; at < kMaskBytes; at += 16) {
    const __m128i equal = _mm_cmpeq_epi8(Load<__m128i>(bytes + at), _mm_set1_epi8(wanted));
    mask |= static_cast<uint64_t>(_mm_movemask_epi8(equal)) << at;
  }
  return mask;
#else
  return PortableMaskOf(bytes, wanted);
#endif
}

// std::popcount is a call into a library, unless the compiler may assume a newer processor.
inline int CountOnes(uint64_t mask) {
  mask -= (mask >> 1) & 0x5555555555555555;
  mask = (mask & 0x3333333333333333) + ((mask >> 2) & 0x3333333333333333);
  return static_cast<int>((((mask + (mask >> 4)) & 0x0F0F0F0F0F0F0F0F) * kEachByte) >> 56);
}

// Returns the places from each opening quote up to its closing one, which is left out.
inline uint64_t QuotedMask(uint64_t quotes, bool starts_quoted) {
  uint64_t parity = quotes ^ uint64_t{starts_quoted};
#pragma GCC unroll 6
  for (int shift = 1; shift < 64; shift *= 2) parity ^= parity << shift;
  return parity;
}

}  // namespace calve::inline base
