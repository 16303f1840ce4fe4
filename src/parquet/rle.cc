#include "parquet/rle.h"

#include <algorithm>
#include <array>
#include <utility>

namespace calve::parquet {
namespace {

constexpr size_t kGroup = 8;
// Other writers put at most this many groups in a bit-packed run, so every reader accepts it.
constexpr size_t kMostGroups = 63;
// A group takes as many bytes as a value has bits. Pack and Unpack touch up to 8 bytes more.
constexpr size_t kSlack = 8;
// No page has more values.
constexpr size_t kLongestRun = INT32_MAX;

// With the width known at compile time, a group is a few shifts without a branch.
template <class T, int kWidth>
void Pack(const T* values, size_t groups, char* out) {
  for (; groups > 0; --groups, values += kGroup, out += kWidth) {
    std::array<uint64_t, (kWidth / 8) + 2> words{};
#pragma GCC unroll 8
    for (size_t i = 0; i < kGroup; ++i) {
      const size_t bit = i * kWidth;
      words[bit / 64] |= uint64_t{values[i]} << (bit % 64);
      if ((bit % 64) + kWidth > 64)
        words[(bit / 64) + 1] |= uint64_t{values[i]} >> ((64 - (bit % 64)) % 64);
    }
    std::memcpy(out, words.data(), (kWidth + 7UL) / 8 * 8);
  }
}

template <class T, int kWidth>
void Unpack(const char* bytes, size_t groups, T* out) {
  for (; groups > 0; --groups, bytes += kWidth, out += kGroup) {
#pragma GCC unroll 8
    for (size_t i = 0; i < kGroup; ++i) {
      const size_t bit = i * kWidth;
      out[i] = (Load<uint64_t>(bytes + (bit / 8)) >> (bit % 8)) & ((uint64_t{1} << kWidth) - 1);
    }
  }
}

template <class T>
constexpr auto kWidths = std::make_integer_sequence<int, (sizeof(T) * 8) + 1>();

template <class T>
constexpr auto kPackers = []<int... kWidth>(std::integer_sequence<int, kWidth...>) {
  return std::array{&Pack<T, kWidth>...};
}(kWidths<T>);

template <class T>
constexpr auto kUnpackers = []<int... kWidth>(std::integer_sequence<int, kWidth...>) {
  return std::array{&Unpack<T, kWidth>...};
}(kWidths<T>);

template <class T>
void EncodePacked(std::span<const T> values, int bit_width, std::string& out) {
  if (values.empty()) return;
  const size_t whole = values.size() / kGroup;
  const size_t groups = (values.size() + kGroup - 1) / kGroup;
  AppendVarint(out, (groups << 1) | 1);
  std::array<char, (kMostGroups * 32) + kSlack> packed;
  kPackers<T>[bit_width](values.data(), whole, packed.data());
  if (whole < groups) {
    std::array<T, kGroup> last{};
    std::ranges::copy(values.subspan(whole * kGroup), last.begin());
    kPackers<T>[bit_width](last.data(), 1, &packed[whole * bit_width]);
  }
  out.append(packed.data(), groups * bit_width);
}

// Fills `out` with the values from index `first` on.
template <class T>
void DecodePacked(std::string_view bytes, int bit_width, size_t first, std::span<T> out) {
  if (bytes.size() * 8 < (first + out.size()) * bit_width)
    Fail(kCorrupt, "a page ends in the middle of a value");
  const size_t safe_groups =
      bytes.size() < kSlack ? 0 : (bytes.size() - kSlack) / std::max(bit_width, 1);
  while (!out.empty()) {
    const size_t group = first / kGroup;
    size_t count = 0;
    if (first % kGroup == 0 && out.size() >= kGroup && group < safe_groups) {
      count = std::min(out.size() / kGroup, safe_groups - group) * kGroup;
      kUnpackers<T>[bit_width](&bytes[group * bit_width], count / kGroup, out.data());
    } else {
      std::array<char, 32 + kSlack> padded{};
      std::array<T, kGroup> values{};
      bytes.copy(padded.data(), bit_width, group * bit_width);
      kUnpackers<T>[bit_width](padded.data(), 1, values.data());
      count = std::min(kGroup - (first % kGroup), out.size());
      std::copy_n(&values[first % kGroup], count, out.data());
    }
    first += count;
    out = out.subspan(count);
  }
}

}  // namespace

template <class T>
void EncodeRle(std::span<const T> values, int bit_width, std::string& out) {
  // A shorter run would save fewer bytes than its header and the next run's header cost.
  const size_t shortest_run = bit_width >= 4 ? kGroup : 3 * kGroup;
  size_t packed_from = 0;
  for (size_t at = 0; at < values.size();) {
    size_t end = at + 1;
    if (at + shortest_run <= values.size() &&
        ((values[at] ^ values[at + 1]) | (values[at] ^ values[at + 4]) |
         (values[at] ^ values[at + shortest_run - 1])) == 0) {
      while (end < values.size() && values[end] == values[at]) ++end;
    }
    const bool is_run = end - at >= shortest_run;
    if (is_run || at - packed_from == kMostGroups * kGroup) {
      EncodePacked(values.subspan(packed_from, at - packed_from), bit_width, out);
      packed_from = is_run ? end : at;
    }
    if (is_run) EncodeRun(values[at], end - at, bit_width, out);
    at = is_run ? end : at + kGroup;
  }
  EncodePacked(values.subspan(packed_from), bit_width, out);
}

template void EncodeRle(std::span<const uint8_t>, int, std::string&);
template void EncodeRle(std::span<const uint32_t>, int, std::string&);

void EncodeRun(uint32_t value, size_t count, int bit_width, std::string& out) {
  AppendVarint(out, count << 1);
  out += BytesOf(value).substr(0, (bit_width + 7) / 8);
}

template <class T>
RleDecoder<T>::RleDecoder(std::string_view bytes, int bit_width)
    : later_runs_(bytes), bit_width_(bit_width) {
  if (std::cmp_greater(bit_width, sizeof(T) * 8))
    Fail(kCorrupt, "a page has values of {} bits", bit_width);
}

template <class T>
RleDecoder<T> RleDecoder<T>::Packed(std::string_view bytes, int bit_width) {
  RleDecoder decoder({}, bit_width);
  decoder.packed_ = bytes;
  decoder.length_ = kLongestRun;
  return decoder;
}

template <class T>
void RleDecoder<T>::StartRun() {
  const uint64_t header = later_runs_.Varint();
  length_ = std::min<uint64_t>(header / 2, kLongestRun);
  taken_ = 0;
  if (header % 2 == 0) {
    T value = 0;
    later_runs_.Take((bit_width_ + 7) / 8).copy(reinterpret_cast<char*>(&value), sizeof value);
    repeated_ = value;
  } else {
    repeated_.reset();
    packed_ = later_runs_.rest();
    // Some writers leave out the end of the last group.
    later_runs_.Take(std::min(length_ * bit_width_, packed_.size()));
    length_ *= kGroup;
  }
}

template <class T>
void RleDecoder<T>::Read(std::span<T> out) {
  while (!out.empty()) {
    if (taken_ == length_) StartRun();
    const std::span<T> part = out.first(std::min(length_ - taken_, out.size()));
    if (repeated_) {
      std::fill(part.begin(), part.end(), T{*repeated_});
    } else {
      DecodePacked(packed_, bit_width_, taken_, part);
    }
    taken_ += part.size();
    out = out.subspan(part.size());
  }
}

template class RleDecoder<uint8_t>;
template class RleDecoder<uint32_t>;

bool IsRun(std::string_view bytes, uint8_t value, size_t count) {
  ByteReader in(bytes);
  const uint64_t header = in.Varint();
  return header % 2 == 0 && header / 2 >= count && in.Fixed<uint8_t>() == value;
}

}  // namespace calve::parquet
