#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <string_view>

#include "base/bytes.h"

namespace calve::input {

// A number as programs usually print it: up to 15 characters, which are digits without a leading
// zero, and perhaps a minus sign and a point. The digits are then exact as a double.
struct ShortNumber {
  // So many bytes must be readable from the start of a text.
  static constexpr size_t kPadding = 32;

  // Returns false for any other text, and for a negative zero. It works on all characters at once,
  // since a loop mispredicts the end of most numbers, and takes three times as long.
  [[gnu::always_inline]] bool Parse(std::string_view text) {
    if (text.size() - 1 >= 15) return false;
    const bool is_negative = text[0] == '-';
    text.remove_prefix(size_t{is_negative});
    if (text.size() - 1 < 8 ? !ParseDigits<uint64_t>(text)
                            : text.empty() || !ParseDigits<unsigned __int128>(text))
      return false;
    digits = is_negative ? -digits : digits;
    return !is_negative || digits != 0;
  }

  // The quotient of two exact doubles is correctly rounded.
  double ToDouble() const {
    static constexpr std::array<double, 14> kPowers = {1e0, 1e1, 1e2, 1e3,  1e4,  1e5,  1e6,
                                                       1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13};
    return static_cast<double>(digits) / kPowers[places];
  }

  int64_t digits = 0;  // The number without its point.
  int whole = 0;       // How many digits are before the point. A lone zero does not count.
  int places = 0;

 private:
  [[gnu::always_inline]] static int64_t ValueOf(uint64_t eight) {
    eight = ((eight * 10) + (eight >> 8)) & 0x00FF00FF00FF00FF;
    eight = ((eight * 100) + (eight >> 16)) & 0x0000FFFF0000FFFF;
    return static_cast<uint32_t>((eight * 10000) + (eight >> 32));
  }

  template <class Word>
  [[gnu::always_inline]] bool ParseDigits(std::string_view text) {
    constexpr int kBytes = sizeof(Word);
    constexpr Word kOnes = ~Word{0} / 255;
    const int size = static_cast<int>(text.size());
    // Each digit becomes its value, and the last is in the highest byte.
    Word word = (Load<Word>(text.data()) ^ (kOnes * '0')) << (8 * (kBytes - size));
    const Word others = (((word & (kOnes * 0x7F)) + (kOnes * 0x76)) | word) & (kOnes * 0x80);
    whole = size;
    places = 0;
    if (others != 0) {
      const auto low = static_cast<uint64_t>(others);
      const auto high = static_cast<uint64_t>(others >> (8 * (kBytes - 8)));
      const int point = low != 0 ? std::countr_zero(low) / 8 : 8 + (std::countr_zero(high) / 8);
      places = kBytes - 1 - point;
      whole = size - 1 - places;
      if ((others & (others - 1)) != 0 || text[whole] != '.' || whole == 0 || places == 0)
        return false;
      const Word before = (others >> 7) - 1;
      word = ((word & before) << 8) | (word & (~before << 8));
    }
    digits = ValueOf(static_cast<uint64_t>(word));
    if constexpr (kBytes > 8)
      digits = (digits * 100'000'000) + ValueOf(static_cast<uint64_t>(word >> 64));
    const bool starts_with_zero = text[0] == '0';
    whole -= int{starts_with_zero};
    return (whole & -int{starts_with_zero}) == 0;
  }
};

}  // namespace calve::input
