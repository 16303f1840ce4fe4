#include "data/key_sieve.h"

#include <cmath>

#include "data/column.h"

namespace calve {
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

// What stands in the place of a null is hashed too. It does no harm, as no key has one.
std::vector<uint64_t> HashesOf(const Batch& keys) {
  std::vector<uint64_t> hashes(keys.rows);
  for (const Column& column : keys.columns) {
    VisitValues(*column, [&](const auto& values) {
      for (int64_t row = 0; row < keys.rows; ++row)
        hashes[row] = Mix(Mix(hashes[row]) + BitsOf(values[row]));
    });
  }
  return hashes;
}

uint64_t PatternOf(uint64_t hash) {
  uint64_t pattern = 0;
  for (const int shift : {40, 46, 52, 58}) pattern |= uint64_t{1} << ((hash >> shift) & 63);
  return pattern;
}

}  // namespace

KeySieve::KeySieve(int64_t expected_keys)
    : words_(std::bit_ceil<uint64_t>(std::clamp<int64_t>(expected_keys * 4, 1024, 8 * kMiB))) {}

void KeySieve::Add(const Batch& keys) {
  for (const uint64_t hash : HashesOf(keys)) words_[hash & (words_.size() - 1)] |= PatternOf(hash);
}

void KeySieve::Apply(const Batch& keys, Mask& mask) const {
  const std::vector<uint64_t> hashes = HashesOf(keys);
  for (size_t row = 0; row < hashes.size(); ++row) {
    const uint64_t pattern = PatternOf(hashes[row]);
    if ((words_[hashes[row] & (words_.size() - 1)] & pattern) != pattern) mask[row] = 0;
  }
}

}  // namespace calve
