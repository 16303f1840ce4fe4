#pragma once

#include "columns/keys/bloom_filter.h"
#include "columns/keys/dictionary.h"

namespace calve::columns {

// Numbers the distinct keys of some columns from 0. Null equals null, and NaN equals NaN.
class KeySet {
 public:
  explicit KeySet(size_t columns) : texts_(columns), width_(columns + 1 + (columns / 64)) {}

  void Reserve(size_t more);
  // Adds the keys that are new, and returns the number of each row's key.
  std::vector<uint32_t> Insert(const Batch& keys);
  // Returns (row, key number) for each row that the mask keeps and whose key is in the set.
  std::vector<std::pair<int32_t, uint32_t>> Find(const Batch& keys, const Mask& mask) const;
  int64_t Memory() const;

 private:
  // Encodes each row as `width_` words: one for each value, followed by a bitmap of the nulls.
  template <class Intern>
  std::vector<uint64_t> WordsOf(const Batch& keys, std::span<const int32_t> rows,
                                const Intern& intern) const;
  size_t HomeOf(uint64_t hash) const;
  // Returns the key's slot, or the empty slot that it would get.
  size_t SlotOf(uint64_t hash, const uint64_t* words) const;

  std::vector<Dictionary<std::string_view>> texts_;  // Interns values wider than a word.
  const size_t width_;
  std::vector<uint64_t> words_;
  std::vector<uint64_t> hashes_;
  std::vector<uint32_t> slots_;
  // The filter spares most absent keys the lookup.
  BloomFilter bloom_filter_{0};
};

}  // namespace calve::columns
