#include "columns/keys/bloom_filter.h"

#include <cmath>

#include "columns/column.h"

namespace calve::columns {
namespace {

uint64_t Mix(uint64_t bits) {
  const auto product =
      static_cast<unsigned __int128>(bits ^ 0xA0761D6478BD642F) * 0x9E3779B97F4A7C15;
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
}

template <class T>
uint64_t BitsOf(T value) {
  if constexpr (std::is_same_v<T, std::string_view>) {
    return std::hash<T>()(value);
  } else if constexpr (std::is_floating_point_v<T>) {
    return std::isnan(value) ? 0 : std::bit_cast<uint64_t>(double{value});
  } else {
    return static_cast<uint64_t>(value);
  }
}

uint64_t PatternOf(uint64_t hash) {
  const auto bit = [hash](int shift) { return uint64_t{1} << ((hash >> shift) & 63); };
  return bit(40) | bit(46) | bit(52) | bit(58);
}

// The filter is sparse while it fits in a core's cache. Then it has up to eight keys in each word.
int64_t WordsFor(int64_t keys) {
  return std::max(std::clamp<int64_t>(keys * 4, 1024, 64 * kKiB), std::min(keys / 8, 8 * kMiB));
}

}  // namespace

std::vector<uint64_t> HashesOf(const Batch& keys) {
  std::vector<uint64_t> hashes(keys.rows);
  for (const Column& column : keys.columns) {
    if (column->type->id() == arrow::Type::NA) continue;
    const bool has_nulls = column->GetNullCount() > 0;
    VisitValues(*column, [&](const auto values) {
      for (size_t row = 0; row < hashes.size(); ++row) {
        const bool is_null = has_nulls && !IsValid(*column, static_cast<int64_t>(row));
        hashes[row] = Mix(hashes[row] + (is_null ? 0 : BitsOf(values[row])));
      }
    });
  }
  return hashes;
}

BloomFilter::BloomFilter(int64_t expected_keys)
    : words_(std::bit_ceil<uint64_t>(WordsFor(expected_keys))) {}

void BloomFilter::Add(std::span<const uint64_t> hashes) {
  for (const uint64_t hash : hashes) words_[hash & (words_.size() - 1)] |= PatternOf(hash);
}

void BloomFilter::Apply(std::span<const uint64_t> hashes, Mask& mask) const {
  const std::span words(words_);
  for (uint8_t* flag = mask.data(); const uint64_t hash : hashes)
    *flag++ &= uint8_t{(PatternOf(hash) & ~words[hash & (words.size() - 1)]) == 0};
}

}  // namespace calve::columns
