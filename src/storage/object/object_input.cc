#include <algorithm>
#include <mutex>

#include "storage/object/object_store.h"

namespace calve::storage {
namespace {

// Smaller files are fetched whole, and smaller gaps read through, as a request would cost more.
constexpr int64_t kWholeFileBytes = kMiB;
constexpr int64_t kGapBytes = 256 * kKiB;
// Usually holds a Parquet file's footer and page index.
constexpr int64_t kTailBytes = 256 * kKiB;
constexpr int64_t kRequestBytes = 8 * kMiB;
constexpr int kRequestsAtOnce = 8;

struct Block {
  ByteRange range;
  std::string bytes;
};

// Clips the ranges to `end`, merges those that are close together, and splits long ones.
std::vector<Block> BlocksFor(std::vector<ByteRange> ranges, int64_t end) {
  std::ranges::sort(ranges, {}, &ByteRange::offset);
  std::vector<ByteRange> joined;
  for (ByteRange range : ranges) {
    if (range.offset < 0 || range.offset >= end || range.size <= 0) continue;
    range.size = std::min(range.size, end - range.offset);
    if (joined.empty() || range.offset > joined.back().end() + kGapBytes) joined.push_back(range);
    joined.back().size = std::max(joined.back().end(), range.end()) - joined.back().offset;
  }
  std::vector<Block> blocks;
  for (const ByteRange& range : joined) {
    const int64_t step = 1 + ((range.size - 1) / (1 + ((range.size - 1) / kRequestBytes)));
    for (int64_t offset = range.offset; offset < range.end(); offset += step)
      blocks.push_back({.range = {offset, std::min(step, range.end() - offset)}});
  }
  return blocks;
}

}  // namespace

// Reads with few requests. The first fetches the file's tail, or all of a small file. Prefetched
// ranges are merged and fetched concurrently.
class ObjectStore::Input : public InputFile {
 public:
  Input(std::shared_ptr<ObjectStore> store, std::string location, int64_t likely_size)
      : store_(std::move(store)), location_(std::move(location)) {
    const int64_t offset = likely_size > kWholeFileBytes ? likely_size - kTailBytes : 0;
    // One byte more than the file should have shows whether it ends there.
    const int64_t asked = likely_size - offset + 1;
    if (likely_size > 0) tail_.bytes = store_->Get(location_, offset, asked);
    tail_.range = {offset, std::ssize(tail_.bytes)};
    if (tail_.bytes.empty() || tail_.range.size >= asked)
      tail_ = {.range = {store_->SizeOf(location_), 0}};
  }

  int64_t Size() override { return tail_.range.end(); }

  void ReadAt(int64_t offset, std::span<char> out) override {
    if (offset < 0 || std::ssize(out) > Size() - offset) Fail(kCorrupt, "it is cut short");
    while (!out.empty()) {
      std::shared_ptr<const Block> block = Find(offset);
      if (!block) block = std::make_shared<Block>(Fetch({offset, std::ssize(out)}));
      const size_t count = block->bytes.copy(out.data(), out.size(), offset - block->range.offset);
      out = out.subspan(count);
      offset += static_cast<int64_t>(count);
    }
  }

  std::shared_ptr<void> Prefetch(const std::vector<ByteRange>& ranges) override {
    const auto blocks = std::make_shared<std::vector<Block>>(BlocksFor(ranges, tail_.range.offset));
    ConcurrentFor(blocks->size(), kRequestsAtOnce,
                  [&](size_t i) { (*blocks)[i] = Fetch((*blocks)[i].range); });
    const std::scoped_lock lock(mutex_);
    std::erase_if(fetched_, [](const auto& earlier) { return earlier.expired(); });
    fetched_.push_back(blocks);
    return blocks;
  }

 private:
  Block Fetch(ByteRange range) const {
    Block block{.range = range, .bytes = store_->Get(location_, range.offset, range.size)};
    if (std::ssize(block.bytes) != range.size) Fail(kCorrupt, "it is cut short");
    return block;
  }

  std::shared_ptr<const Block> Find(int64_t offset) {
    if (offset >= tail_.range.offset) return {std::shared_ptr<void>(), &tail_};
    const std::scoped_lock lock(mutex_);
    for (const auto& some : fetched_) {
      const auto blocks = some.lock();
      for (size_t i = 0; blocks && i < blocks->size(); ++i) {
        const Block& block = (*blocks)[i];
        if (offset >= block.range.offset && offset < block.range.end()) return {blocks, &block};
      }
    }
    return nullptr;
  }

  std::shared_ptr<ObjectStore> store_;
  std::string location_;
  Block tail_{};
  std::mutex mutex_;
  std::vector<std::weak_ptr<std::vector<Block>>> fetched_;
};

std::shared_ptr<InputFile> ObjectStore::Open(const std::string& location, int64_t likely_size) {
  return std::make_shared<Input>(shared_from_this(), location, likely_size);
}

}  // namespace calve::storage
