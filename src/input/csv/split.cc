#include "input/csv/split.h"

#include <array>
#include <bit>

#include "base/byte_mask.h"

namespace calve::input {

std::optional<RegularFields> RegularFields::Split(std::string_view text, int width, char delimiter,
                                                  char quote) {
  // With one field, an empty line would count as a row.
  if (width < 2 || !text.ends_with('\n') || text.size() > 4 * kMiB) return std::nullopt;
  RegularFields fields;
  fields.starts_ = std::make_unique_for_overwrite<uint32_t[]>(text.size() + kMaskBytes);
  uint32_t* next = fields.starts_.get();
  *next++ = 0;
  // Each of these has one bit, which tells of the byte before the block.
  uint64_t after_end = 1;
  uint64_t after_closing = 0;
  uint64_t after_return = 0;
  uint64_t after_quoted = 0;
  int64_t rows = 0;
  std::array<char, kMaskBytes> last{};
  for (uint32_t at = 0; at < text.size(); at += kMaskBytes) {
    const char* block = &text[at];
    uint64_t within = ~uint64_t{0};
    if (at + kMaskBytes > text.size()) {
      within >>= kMaskBytes - text.copy(last.data(), kMaskBytes, at);
      block = last.data();
    }
    const uint64_t quotes = quote != 0 ? MaskOf(block, quote) : 0;
    const uint64_t quoted = QuotedMask(quotes, after_quoted != 0);
    const uint64_t feeds = MaskOf(block, '\n') & ~quoted;
    const uint64_t returns = MaskOf(block, '\r') & ~quoted;
    uint64_t ends = (MaskOf(block, delimiter) & ~quoted & within) | feeds;
    const uint64_t closing = quotes & ~quoted;
    if (((quotes & quoted & ~((ends << 1) | after_end)) |
         (((closing << 1) | after_closing) & ~(ends | returns)) |
         (((returns << 1) | after_return) & ~feeds)) != 0)
      return std::nullopt;
    after_end = ends >> 63;
    after_closing = closing >> 63;
    after_return = returns >> 63;
    after_quoted = quoted >> 63;
    rows += CountOnes(feeds);
    // Writing some more than there are saves most mispredictions.
    const uint64_t all_ends = ends;
    uint32_t* const stop = next + CountOnes(ends);
    for (; next < stop; next += 12) {
#pragma GCC unroll 12
      for (int i = 0; i < 12; ++i, ends &= ends - 1)
        next[i] = at + 1 + std::countr_zero(ends | (uint64_t{1} << 63));
    }
    next = stop;
    for (uint64_t opening = quotes & quoted; opening != 0; opening &= opening - 1)
      stop[-1 - CountOnes(all_ends >> std::countr_zero(opening))] |= kQuoted;
  }
  if (after_quoted != 0 || next - fields.starts_.get() != (rows * width) + 1) return std::nullopt;
  for (int64_t row = 1; row <= rows; ++row) {
    if (text[(fields.starts_[row * width] & ~kQuoted) - 1] != '\n') return std::nullopt;
  }
  fields.text_ = text;
  fields.width_ = width;
  fields.rows_ = rows;
  return fields;
}

void RegularFields::Get(int column, std::span<std::string_view> fields) const {
  const char* const text = text_.data();
  const uint32_t* start = &starts_[column];
  const int stride = width_;
  const bool is_last = column == width_ - 1;
  for (std::string_view& field : fields) {
    const char* begin = text + (start[0] & ~kQuoted);
    size_t size = ((start[1] - start[0]) & ~kQuoted) - 1;
    const size_t quotes = start[0] / kQuoted;
    start += stride;
    if (is_last) size -= size_t{begin[size - 1] == '\r'};
    field = {size > 0 ? begin + quotes : nullptr, size - (2 * quotes)};
  }
}

}  // namespace calve::input
