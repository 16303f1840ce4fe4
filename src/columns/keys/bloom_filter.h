#pragma once

#include <span>
#include <vector>

#include "columns/batch.h"

namespace calve::columns {

// One for each row of a key's columns. Equal keys of the same types have equal hashes.
std::vector<uint64_t> HashesOf(const Batch& keys);

// A Bloom filter: it lets every key through that was added, and few others.
class KeySieve {
 public:
  explicit KeySieve(int64_t expected_keys);

  void Add(std::span<const uint64_t> hashes);
  void Apply(std::span<const uint64_t> hashes, Mask& mask) const;

 private:
  std::vector<uint64_t> words_;
};

}  // namespace calve::columns
