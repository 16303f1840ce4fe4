#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <string_view>

namespace calve {

// Touches no byte beyond either side. memcpy branches on the size, and for words and sentences it
// guesses wrong so often that a fixed number of overlapping copies is faster.
inline void CopyText(std::string_view text, char* out) {
  constexpr size_t kWord = 8;
  constexpr size_t kWords = 6;
  if (text.size() < kWord || text.size() > kWord * kWords) {
    text.copy(out, text.size());
    return;
  }
#pragma GCC unroll 6
  for (size_t word = 0; word < kWords; ++word) {
    const size_t at = std::min(word * kWord, text.size() - kWord);
    std::memcpy(out + at, text.data() + at, kWord);
  }
}

}  // namespace calve
