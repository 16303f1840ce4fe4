#pragma once

#include <vector>

#include "data/batch.h"

namespace calve {

// A Bloom filter: it lets every key through that was added, and few others.
class KeySieve {
 public:
  explicit KeySieve(int64_t expected_keys);

  // The batches hold only the key's columns, with the same types in both calls.
  void Add(const Batch& keys);
  void Apply(const Batch& keys, Mask& mask) const;

 private:
  std::vector<uint64_t> words_;
};

}  // namespace calve
