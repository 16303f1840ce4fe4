#pragma once

#include "columns/keys/bloom_filter.h"
#include "columns/keys/dictionary.h"

namespace calve::columns {

// Numbers the distinct keys of some columns from 0. Null equals null, and NaN equals NaN.
class KeySet {
 public:
  explicit KeySet(size_t columns) : texts_(columns), width_(columns + 1 + (columns / 64)) {}

  // Makes room for so many more.
  void Reserve(size_t more);
  // The number of each row's key.
  std::vector<uint32_t> Insert(const Batch& keys);
  // Of the rows in the mask, those whose keys are here, each with its key's number.
  std::vector<std::pair<int32_t, uint32_t>> Find(const Batch& keys, const Mask& mask) const;
  int64_t Memory() const;

 private:
  // `width_` words for each of the rows: one for each value, and then a bit for each null.
  template <class Intern>
  std::vector<uint64_t> WordsOf(const Batch& keys, std::span<const int32_t> rows,
                                const Intern& intern) const;
  size_t HomeOf(uint64_t hash) const;
  // The key's slot, or the empty one that it would get.
  size_t SlotOf(uint64_t hash, const uint64_t* words) const;

  std::vector<Dictionary<std::string_view>> texts_;  // For values that are wider than a word.
  const size_t width_;
  std::vector<uint64_t> words_;
  std::vector<uint64_t> hashes_;
  std::vector<uint32_t> slots_;
  // Spares most rows the lookup.
  KeySieve sieve_{0};
};

}  // namespace calve::columns
