#include "parquet/bloom_filter.h"

#include <parquet/xxhasher.h>

#include <algorithm>
#include <bit>

#include "parquet/thrift.h"

namespace calve::parquet {
namespace {

using Block = BloomFilterWriter::Block;

constexpr int64_t kBlockBytes = sizeof(Block);
constexpr int64_t kMostBytes = 128 * kMiB;  // Java's reader takes no more.

size_t BlockOf(uint64_t hash, size_t blocks) { return ((hash >> 32) * blocks) >> 32; }

Block BitsOf(uint64_t hash) {
  Block bits = {0x47b6137b, 0x44974d91, 0x8824ad5b, 0xa2b7289d,
                0x705495c7, 0x2df1424b, 0x9efc4947, 0x5c6bfb31};
  for (uint32_t& word : bits) word = 1U << ((word * static_cast<uint32_t>(hash)) >> 27);
  return bits;
}

Block Union(Block block, const Block& other) {
  for (size_t i = 0; i < block.size(); ++i) block[i] |= other[i];
  return block;
}

double FalsePositivesOf(const std::vector<Block>& blocks) {
  double sum = 0;
  for (const Block& block : blocks) {
    double chance = 1;
    for (const uint32_t word : block) chance *= std::popcount(word) / 32.0;
    sum += chance;
  }
  return sum / static_cast<double>(blocks.size());
}

// Returns the size of the bits, or 0 for a kind of filter that is newer than calve.
int64_t ReadHeader(ThriftReader& in) {
  int64_t bytes = 0;
  int known = 0;
  in.Struct([&](int64_t id, ThriftType type) {
    if (id == 1 && type == ThriftType::kI32) {
      bytes = in.ZigZag();
      return true;
    }
    if (id > 4 || type != ThriftType::kStruct) return false;
    // The algorithm, the hash and the compression are unions, each with one member so far.
    in.Struct([&](int64_t member, ThriftType) {
      known += member == 1 ? 1 : 0;
      return false;
    });
    return true;
  });
  return known == 3 && bytes % kBlockBytes == 0 && bytes <= kMostBytes ? bytes : 0;
}

}  // namespace

uint64_t BloomHashOf(std::string_view plain) {
  const ::parquet::ByteArray bytes(plain);
  return ::parquet::XxHasher().Hash(&bytes);
}

BloomFilterWriter::BloomFilterWriter(BloomLimits limits)
    : false_positives_(limits.false_positives),
      blocks_(std::bit_floor<uint64_t>(std::clamp(limits.most_bytes, kBlockBytes, kMostBytes)) /
              kBlockBytes) {}

void BloomFilterWriter::Add(std::string_view plain) {
  const uint64_t hash = BloomHashOf(plain);
  Block& block = blocks_[BlockOf(hash, blocks_.size())];
  block = Union(block, BitsOf(hash));
}

std::string BloomFilterWriter::Finish() {
  while (blocks_.size() > 1) {
    std::vector<Block> half(blocks_.size() / 2);
    for (size_t i = 0; i < half.size(); ++i) half[i] = Union(blocks_[2 * i], blocks_[(2 * i) + 1]);
    if (FalsePositivesOf(half) > false_positives_) break;
    blocks_ = std::move(half);
  }
  ThriftWriter out;
  out.Field(1, static_cast<int32_t>(Memory()));
  for (const int id : {2, 3, 4}) out.Field(id, [&] { out.Field(1, [] {}); });
  return out.Finish().append(reinterpret_cast<const char*>(blocks_.data()), Memory());
}

bool MayHaveAny(storage::InputFile& file, int64_t offset, std::span<const uint64_t> hashes) {
  constexpr int64_t kHeaderBytes = 40;  // The header and one block take more.
  // Each block is a read of its own, so for more values the whole filter is read at once.
  constexpr size_t kMostSingleReads = 4;
  const std::string header = file.ReadRange(offset, kHeaderBytes);
  ThriftReader in(header);
  const int64_t bytes = ReadHeader(in);
  if (bytes <= 0) return true;
  const int64_t start = offset + kHeaderBytes - std::ssize(in.rest());
  const std::string whole = hashes.size() > kMostSingleReads ? file.ReadRange(start, bytes) : "";
  return std::ranges::any_of(hashes, [&](uint64_t hash) {
    const int64_t at = static_cast<int64_t>(BlockOf(hash, bytes / kBlockBytes)) * kBlockBytes;
    const auto block =
        Load<Block>(whole.empty() ? file.ReadRange(start + at, kBlockBytes).data() : &whole[at]);
    return Union(block, BitsOf(hash)) == block;
  });
}

}  // namespace calve::parquet
