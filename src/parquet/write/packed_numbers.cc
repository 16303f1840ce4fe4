#include "parquet/write/packed_numbers.h"

#include <bit>

#include "base/bytes.h"

// The format is RFC 8878. Each number is one sequence: its low bytes as literals, and the rest as a
// match with the number before. All sequences of a block are alike, so they take no bits.
namespace calve::parquet {
namespace {

constexpr size_t kWidth = sizeof(uint64_t);
constexpr size_t kShortestMatch = 3;
constexpr size_t kBlockBytes = 128 * kKiB;
constexpr size_t kFewestNumbers = 1024;
// The frame is its own window, and decoders need accept none above 8 MiB.
constexpr size_t kMostFrameBytes = 8 * kMiB;
// The magic number, and "a single segment, whose size follows in four bytes".
constexpr std::string_view kFrameStart = "\x28\xB5\x2F\xFD\xA0";
constexpr uint8_t kOneCodeEach = 0x54;
constexpr uint8_t kNewOffset = kWidth + 3;
constexpr uint8_t kSameOffset = 1;

enum class Block : uint8_t { kRaw = 0, kCompressed = 2 };

void AppendThreeBytes(std::string& out, size_t value) { out += BytesOf(value).substr(0, 3); }

void StartBlock(std::string& out, Block type, size_t size, bool is_last) {
  AppendThreeBytes(out, (size << 3) | (static_cast<size_t>(type) << 1) | size_t{is_last});
}

void AppendSequences(std::string& out, std::string_view numbers, size_t low_bytes, uint8_t offset,
                     bool is_last) {
  const size_t count = numbers.size() / kWidth;
  std::string codes;
  if (count >= 128) codes += static_cast<char>(128 + (count >> 8));
  // An offset's code is its highest bit, which also ends the stream of its other bits.
  for (const size_t byte :
       {count, size_t{kOneCodeEach}, low_bytes, static_cast<size_t>(std::bit_width(offset) - 1),
        kWidth - low_bytes - kShortestMatch, size_t{offset}}) {
    codes += static_cast<char>(byte);
  }
  const size_t literals = count * low_bytes;
  StartBlock(out, Block::kCompressed, 3 + literals + codes.size(), is_last);
  AppendThreeBytes(out, (literals << 4) | 0b1100);  // Raw, with a size of 20 bits.
  const size_t start = out.size();
  out.resize(start + literals + kWidth);
  char* next = &out[start];
  for (size_t i = 0; i < count; ++i)
    std::memcpy(next + (i * low_bytes), numbers.data() + (i * kWidth), kWidth);
  out.resize(start + literals);
  out += codes;
}

// zstd makes short work of runs.
bool HasRuns(std::string_view numbers) {
  constexpr size_t kStep = 16 * kWidth;
  size_t repeats = 0;
  for (size_t at = kWidth; at < numbers.size(); at += kStep)
    repeats += size_t{Load<uint64_t>(&numbers[at]) == Load<uint64_t>(&numbers[at - kWidth])};
  return repeats > numbers.size() / kStep / 16;
}

}  // namespace

std::optional<std::string> PackNumbers(std::string_view page, size_t count, size_t most_bytes) {
  if (count < kFewestNumbers || count > most_bytes || page.size() > kMostFrameBytes) return {};
  std::string_view numbers = page.substr(page.size() - (count * kWidth));
  if (HasRuns(numbers)) return {};
  const auto first = Load<uint64_t>(numbers.data());
  uint64_t differing = 1;
  for (size_t i = 0; i < count; ++i)
    differing |= Load<uint64_t>(numbers.data() + (i * kWidth)) ^ first;
  const size_t low_bytes = (std::bit_width(differing) + 7) / 8;
  numbers.remove_prefix(kWidth);
  const std::string_view head = page.substr(0, page.size() - numbers.size());
  const size_t size = head.size() + (count * low_bytes);
  if (low_bytes + kShortestMatch > kWidth || head.size() > kBlockBytes || size > most_bytes)
    return {};

  std::string frame(kFrameStart);
  frame.reserve(size + (size / 64) + 64);
  frame += BytesOf(static_cast<uint32_t>(page.size()));
  StartBlock(frame, Block::kRaw, head.size(), false);
  frame += head;
  AppendSequences(frame, numbers.substr(0, kWidth), low_bytes, kNewOffset, false);
  for (size_t at = kWidth; at < numbers.size(); at += kBlockBytes) {
    AppendSequences(frame, numbers.substr(at, kBlockBytes), low_bytes, kSameOffset,
                    at + kBlockBytes >= numbers.size());
  }
  return frame;
}

}  // namespace calve::parquet
