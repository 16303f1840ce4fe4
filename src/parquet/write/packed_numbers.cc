#include "parquet/write/packed_numbers.h"

#include <array>
#include <bit>
#include <utility>

#include "base/bytes.h"

// The format is RFC 8878. Each number is one sequence: its low bytes as literals, and the rest as a
// match with the number before. All sequences of a block are alike, so they take no bits. An
// outlier, which differs in more bytes, has a raw block.
namespace calve::parquet {
namespace {

constexpr size_t kWidth = sizeof(uint64_t);
constexpr size_t kShortestMatch = 3;
constexpr size_t kBlockBytes = 128 * kKiB;
// An outlier takes its own block, and the headers of the next.
constexpr size_t kOutlierBytes = 23;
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

uint64_t ChangeAt(std::string_view numbers, size_t at) {
  return Load<uint64_t>(&numbers[at]) ^ Load<uint64_t>(&numbers[at - kWidth]);
}

// Returns the fewest bytes that the numbers after the first can take, and their low bytes then.
std::pair<size_t, size_t> BestPacking(std::string_view numbers) {
  // How many numbers differ from the one before in more than 1, 2, and so on, low bytes.
  std::array<uint32_t, kWidth - kShortestMatch> outliers{};
  for (size_t at = kWidth; at < numbers.size(); at += kWidth) {
    const uint64_t change = ChangeAt(numbers, at);
    const auto low = static_cast<uint32_t>(change);
    const auto high = static_cast<uint32_t>(change >> 32);
    outliers[0] += uint32_t{((low >> 8) | high) != 0};
    outliers[1] += uint32_t{((low >> 16) | high) != 0};
    outliers[2] += uint32_t{((low >> 24) | high) != 0};
    outliers[3] += uint32_t{high != 0};
    outliers[4] += uint32_t{high >> 8 != 0};
  }
  std::pair<size_t, size_t> best = {SIZE_MAX, 0};
  for (size_t low_bytes = 1; const size_t count : outliers) {
    best = std::min(best,
                    {(numbers.size() / kWidth * low_bytes) + (count * kOutlierBytes), low_bytes});
    ++low_bytes;
  }
  return best;
}

}  // namespace

std::optional<std::string> PackNumbers(std::string_view page, size_t count, size_t most_bytes) {
  if (count < kFewestNumbers || count > most_bytes || page.size() > kMostFrameBytes) return {};
  const std::string_view numbers = page.substr(page.size() - (count * kWidth));
  const std::string_view head = page.substr(0, page.size() - numbers.size() + kWidth);
  if (head.size() > kBlockBytes || HasRuns(numbers)) return {};
  const auto [bytes, low_bytes] = BestPacking(numbers);
  const size_t size = head.size() + bytes;
  if (size > most_bytes) return {};

  std::string frame(kFrameStart);
  frame.reserve(size + (size / 64) + 64);
  frame += BytesOf(static_cast<uint32_t>(page.size()));
  StartBlock(frame, Block::kRaw, head.size(), false);
  frame += head;
  uint8_t offset = kNewOffset;
  for (size_t at = kWidth, end = 0; at < numbers.size(); at = end) {
    // The first sequence has a block of its own, as it alone states the offset.
    const size_t limit =
        std::min(numbers.size(), at + (offset == kNewOffset ? kWidth : kBlockBytes));
    for (end = at; end < limit && ChangeAt(numbers, end) >> (8 * low_bytes) == 0;) end += kWidth;
    if (end > at) {
      AppendSequences(frame, numbers.substr(at, end - at), low_bytes,
                      std::exchange(offset, kSameOffset), end == numbers.size());
    } else {
      end += kWidth;
      StartBlock(frame, Block::kRaw, kWidth, end == numbers.size());
      frame += numbers.substr(at, kWidth);
    }
  }
  return frame;
}

}  // namespace calve::parquet
