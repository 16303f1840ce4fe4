#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "base/bytes.h"

namespace calve::columns {

// Numbers distinct values from 0, in order of first appearance. Floats are compared by their bits.
template <class T>
class Dictionary {
 public:
  uint32_t size() const { return entries_.size(); }
  int64_t Memory() const {
    return (slots_.size() * sizeof(uint32_t)) + (entries_.capacity() * sizeof(Entry)) +
           bytes_.capacity();
  }
  // The size of all values in Parquet's plain encoding, roughly.
  int64_t PlainBytes() const {
    return kIsBytes ? bytes_.size() + (size() * sizeof(uint32_t)) : size() * sizeof(T);
  }

  // A view is valid until the next Insert.
  T operator[](uint32_t id) const {
    if constexpr (kIsBytes) {
      return {bytes_.data() + entries_[id].offset, entries_[id].key.size};
    } else {
      return std::bit_cast<T>(entries_[id].key);
    }
  }

  uint32_t Insert(T value) {
    uint32_t id = 0;
    Insert(std::span<const T>(&value, 1), &id);
    return id;
  }

  template <class In>
  void Insert(std::span<const In> values, uint32_t* ids) {
    // Local copies stay in registers. The compiler must assume that writing an id changes members.
    const uint32_t* slots = slots_.data();
    const Entry* entries = entries_.data();
    int shift = shift_;
    for (const T value : values) {
      const Key key = KeyOf(value);
      size_t slot = Hash(key, value) >> shift;
      uint32_t id = slots[slot];
      while (id != kEmpty && !(entries[id].key == key && SameMiddle(id, value))) [[unlikely]] {
        slot = (slot + 1) & (~uint64_t{0} >> shift);
        id = slots[slot];
      }
      if (id == kEmpty) [[unlikely]] {
        id = Add(slot, value);
        slots = slots_.data();
        entries = entries_.data();
        shift = shift_;
      }
      *ids++ = id;
    }
  }

  std::optional<uint32_t> Find(T value) const {
    const Key key = KeyOf(value);
    for (size_t slot = Hash(key, value) >> shift_;; slot = (slot + 1) & (slots_.size() - 1)) {
      const uint32_t id = slots_[slot];
      if (id == kEmpty) return std::nullopt;
      if (entries_[id].key == key && SameMiddle(id, value)) return id;
    }
  }

 private:
  static constexpr bool kIsBytes = std::is_same_v<T, std::string_view>;
  static constexpr uint32_t kEmpty = ~0U;
  static constexpr uint64_t kOdd = 0x9E3779B97F4A7C15;

  // The first and last bytes of a string. They identify a string of up to 16 bytes.
  struct Ends {
    uint64_t head;
    uint64_t tail;
    size_t size;
    bool operator==(const Ends&) const = default;
  };
  using Bits = std::conditional_t<sizeof(T) == 4, uint32_t,
                                  std::conditional_t<sizeof(T) == 8, uint64_t, Int128>>;
  using Key = std::conditional_t<kIsBytes, Ends, Bits>;
  struct Nothing {};
  struct Entry {
    Key key;
    [[no_unique_address]] std::conditional_t<kIsBytes, size_t, Nothing> offset;
  };

  static Key KeyOf(T value) {
    if constexpr (kIsBytes) {
      const char* p = value.data();
      const size_t n = value.size();
      if (n >= 8) return {Load<uint64_t>(p), Load<uint64_t>(p + n - 8), n};
      if (n >= 4) return {Load<uint32_t>(p), Load<uint32_t>(p + n - 4), n};
      if (n == 0) return {0, 0, 0};
      return {Load<uint8_t>(p) + (uint64_t{Load<uint8_t>(p + (n / 2))} << 8),
              Load<uint8_t>(p + n - 1), n};
    } else {
      return std::bit_cast<Bits>(value);
    }
  }

  static uint64_t Mix(uint64_t hash, uint64_t word) { return (std::rotl(hash, 29) ^ word) * kOdd; }

  static uint64_t Hash(const Key& key, T value) {
    if constexpr (kIsBytes) {
      uint64_t hash = (key.head + key.size) * kOdd;
      for (size_t at = 8; at + 8 < key.size; at += 8)
        hash = Mix(hash, Load<uint64_t>(value.data() + at));
      return Mix(hash, key.tail);
    } else if constexpr (sizeof(T) == 16) {
      return Mix(static_cast<uint64_t>(key >> 64) * kOdd, static_cast<uint64_t>(key));
    } else {
      return (key ^ (uint64_t{key} >> 32)) * kOdd;
    }
  }

  bool SameMiddle(uint32_t id, T value) const {
    if constexpr (kIsBytes) return value.size() <= 16 || (*this)[id] == value;
    return true;
  }

  [[gnu::noinline]] uint32_t Add(size_t slot, T value) {
    const uint32_t id = slots_[slot] = size();
    entries_.push_back({.key = KeyOf(value)});
    if constexpr (kIsBytes) {
      entries_.back().offset = bytes_.size();
      bytes_ += value;
    }
    // The table stays sparse while it fits in the cache, so that few lookups take a second probe.
    if (entries_.size() * (slots_.size() < 16 * kKiB ? 8 : 2) > slots_.size()) Grow();
    return id;
  }

  void Grow() {
    shift_ -= 1;
    slots_.assign(slots_.size() * 2, kEmpty);
    for (uint32_t id = 0; id < size(); ++id) {
      size_t slot = Hash(entries_[id].key, (*this)[id]) >> shift_;
      while (slots_[slot] != kEmpty) slot = (slot + 1) & (slots_.size() - 1);
      slots_[slot] = id;
    }
  }

  std::vector<uint32_t> slots_ = std::vector<uint32_t>(128, kEmpty);
  int shift_ = 64 - 7;
  std::vector<Entry> entries_;
  std::string bytes_;
};

}  // namespace calve::columns
