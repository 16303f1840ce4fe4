#pragma once

#include <span>
#include <vector>

#include "columns/batch.h"

namespace calve::columns {

// Hashes each row of the key columns. Equal keys of the same types have equal hashes.
std::vector<uint64_t> HashesOf(const Batch& keys);

// A Bloom filter of key hashes. Apply clears the mask for most rows whose key was never added.
class BloomFilter {
 public:
  explicit BloomFilter(int64_t expected_keys);

  void Add(std::span<const uint64_t> hashes);
  void Apply(std::span<const uint64_t> hashes, Mask& mask) const;

 private:
  std::vector<uint64_t> words_;
};

}  // namespace calve::columns
