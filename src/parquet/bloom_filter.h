#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "storage/storage.h"

// Parquet's split block Bloom filter. A value's hash chooses one block, and a bit in each of its
// words.
namespace calve::parquet {

// `plain` is a value in the plain encoding, without the length in front of a byte array.
uint64_t BloomHashOf(std::string_view plain);

struct BloomLimits {
  int64_t most_bytes = 0;  // With 0, a column gets no filter.
  double false_positives = 0.01;
};

class BloomFilterWriter {
 public:
  using Block = std::array<uint32_t, 8>;

  explicit BloomFilterWriter(BloomLimits limits);

  void Add(std::string_view plain);
  int64_t Memory() const { return std::ssize(blocks_) * int64_t{sizeof(Block)}; }
  // Returns the header and the bits. The number of values is not known in advance, so the filter
  // starts at its largest size, and here is halved for as long as it stays good enough.
  std::string Finish();

 private:
  double false_positives_;
  std::vector<Block> blocks_;
};

// Returns false only if the filter at `offset` has none of the hashes.
bool MayHaveAny(storage::InputFile& file, int64_t offset, std::span<const uint64_t> hashes);

}  // namespace calve::parquet
