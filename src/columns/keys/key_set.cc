#include "columns/keys/key_set.h"

#include <cmath>
#include <numeric>

#include "columns/column.h"

namespace calve::columns {
namespace {

constexpr uint32_t kNone = ~0U;
// A large set outgrows the processor's caches, so slots are prefetched this many rows ahead.
constexpr size_t kAhead = 32;

// Half as far ahead, the slot has arrived and tells which key it will be compared with.
[[gnu::always_inline]] inline void PrefetchKey(uint32_t key, const std::vector<uint64_t>& words,
                                               size_t width) {
  __builtin_prefetch(words.data() + (key == kNone ? 0 : key * width));
}

}  // namespace

template <class Intern>
std::vector<uint64_t> KeySet::WordsOf(const Batch& keys, std::span<const int32_t> rows,
                                      const Intern& intern) const {
  std::vector<uint64_t> words(rows.size() * width_);
  for (size_t c = 0; c < keys.columns.size(); ++c) {
    const arrow::ArrayData& column = *keys.columns[c];
    if (column.type->id() == arrow::Type::NA) continue;
    VisitValues(column, [&](const auto values) {
      for (size_t i = 0; i < rows.size(); ++i) {
        uint64_t* own = &words[i * width_];
        if (!IsValid(column, rows[i])) {
          own[keys.columns.size() + (c / 64)] |= uint64_t{1} << (c % 64);
          continue;
        }
        const auto value = values[rows[i]];
        using T = std::remove_const_t<decltype(value)>;
        if constexpr (std::is_same_v<T, std::string_view>)
          own[c] = intern(c, value);
        else if constexpr (std::is_same_v<T, Int128>)
          own[c] = intern(c, BytesOf(value));
        else if constexpr (std::is_floating_point_v<T>)
          own[c] = std::bit_cast<uint64_t>(std::isnan(value) ? std::nan("") : double{value});
        else
          own[c] = static_cast<uint64_t>(value);
      }
    });
  }
  return words;
}

size_t KeySet::HomeOf(uint64_t hash) const { return (hash >> 8) & (slots_.size() - 1); }

size_t KeySet::SlotOf(uint64_t hash, const uint64_t* words) const {
  for (size_t slot = HomeOf(hash);; slot = (slot + 1) & (slots_.size() - 1)) {
    if (slots_[slot] == kNone) return slot;
    const uint64_t* known = &words_[slots_[slot] * width_];
    uint64_t difference = 0;
    for (size_t w = 0; w < width_; ++w) difference |= known[w] ^ words[w];
    if (difference == 0) return slot;
  }
}

void KeySet::Reserve(size_t more) {
  const size_t keys = hashes_.size() + more;
  if (keys * 2 < slots_.size()) return;
  words_.reserve(keys * width_);
  hashes_.reserve(keys);
  slots_.assign(std::bit_ceil((keys * 2) + 1), kNone);
  bloom_filter_ = BloomFilter(std::ssize(slots_) / 2);
  bloom_filter_.Add(hashes_);
  for (uint32_t key = 0; key < hashes_.size(); ++key) {
    size_t slot = HomeOf(hashes_[key]);
    while (slots_[slot] != kNone) slot = (slot + 1) & (slots_.size() - 1);
    slots_[slot] = key;
  }
}

std::vector<uint32_t> KeySet::Insert(const Batch& keys) {
  std::vector<int32_t> rows(keys.rows);
  std::iota(rows.begin(), rows.end(), 0);
  const std::vector<uint64_t> hashes = HashesOf(keys);
  const std::vector<uint64_t> words =
      WordsOf(keys, rows, [&](size_t c, std::string_view text) { return texts_[c].Insert(text); });
  Reserve(rows.size());
  bloom_filter_.Add(hashes);
  std::vector<uint32_t> numbers(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    if (i + kAhead < rows.size()) __builtin_prefetch(&slots_[HomeOf(hashes[i + kAhead])]);
    if (i + (kAhead / 2) < rows.size())
      PrefetchKey(slots_[HomeOf(hashes[i + (kAhead / 2)])], words_, width_);
    const uint64_t* own = &words[i * width_];
    uint32_t& slot = slots_[SlotOf(hashes[i], own)];
    if (slot == kNone) {
      slot = hashes_.size();
      hashes_.push_back(hashes[i]);
      words_.insert(words_.end(), own, own + width_);
    }
    numbers[i] = slot;
  }
  return numbers;
}

std::vector<std::pair<int32_t, uint32_t>> KeySet::Find(const Batch& keys, const Mask& mask) const {
  const std::vector<uint64_t> hashes = HashesOf(keys);
  Mask candidates = mask;
  bloom_filter_.Apply(hashes, candidates);
  std::vector<int32_t> rows(mask.size() + 1);
  size_t count = 0;
  for (int32_t row = 0; row < std::ssize(mask); count += candidates[row++]) rows[count] = row;
  const std::vector<uint64_t> words = WordsOf(
      keys, std::span(rows).first(count),
      [&](size_t c, std::string_view text) { return texts_[c].Find(text).value_or(kNone); });
  std::vector<std::pair<int32_t, uint32_t>> found;
  for (size_t i = 0; i < count; ++i) {
    if (i + kAhead < count) __builtin_prefetch(&slots_[HomeOf(hashes[rows[i + kAhead]])]);
    if (i + (kAhead / 2) < count)
      PrefetchKey(slots_[HomeOf(hashes[rows[i + (kAhead / 2)]])], words_, width_);
    const uint32_t key = slots_[SlotOf(hashes[rows[i]], &words[i * width_])];
    if (key != kNone) found.emplace_back(rows[i], key);
  }
  return found;
}

int64_t KeySet::Memory() const {
  size_t bytes = ((words_.capacity() + hashes_.capacity()) * sizeof(uint64_t)) +
                 (slots_.size() * sizeof(uint32_t));
  for (const auto& texts : texts_) bytes += texts.Memory();
  return static_cast<int64_t>(bytes);
}

}  // namespace calve::columns
