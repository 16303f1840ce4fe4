#pragma once

#include <bit>
#include <cstdint>
#include <string_view>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace calve {

// Follows how deeply JSON is nested, without parsing it.
class NestingScanner {
 public:
  explicit NestingScanner(std::string_view json) : json_(json) {}

  size_t position() const { return position_; }
  int64_t depth() const { return depth_; }
  bool in_string() const { return in_string_; }

  // Passes one character, or both of an escape.
  void Step() {
    const char c = json_[position_++];
    if (c == '\\') ++position_;
    if (c == '"') in_string_ = !in_string_;
    if (!in_string_) depth_ += int{c == '{' || c == '['} - int{c == '}' || c == ']'};
  }

  void AdvanceTo(size_t end) {
    while (position_ < end) {
      if (position_ + kBlock > end || !StepOverBlock()) Step();
    }
  }

 private:
  static constexpr size_t kBlock = 16;

  // Does nothing if the block has an escape.
  bool StepOverBlock() {
#ifdef __SSE2__
    const __m128i block = _mm_loadu_si128(reinterpret_cast<const __m128i*>(&json_[position_]));
    const auto where = [](__m128i bytes, char c) -> uint32_t {
      return _mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(c)));
    };
    if (where(block, '\\') != 0) return false;
    // Each bit becomes the parity of the quotes up to it.
    uint32_t quoted = where(block, '"') ^ uint32_t { in_string_ };
    for (const int shift : {1, 2, 4, 8}) quoted ^= quoted << shift;
    // Square brackets differ from curly ones in this one bit.
    const __m128i curly = _mm_or_si128(block, _mm_set1_epi8(0x20));
    const uint32_t opening = where(curly, '{') & ~quoted;
    const uint32_t closing = where(curly, '}') & ~quoted;
    if ((opening | closing) != 0) depth_ += std::popcount(opening) - std::popcount(closing);
    in_string_ = ((quoted >> (kBlock - 1)) & 1) != 0;
    position_ += kBlock;
    return true;
#else
    return false;
#endif
  }

  std::string_view json_;
  size_t position_ = 0;
  int64_t depth_ = 0;
  bool in_string_ = false;
};

}  // namespace calve
