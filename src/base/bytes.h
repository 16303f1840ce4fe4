#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "base/fail.h"

namespace calve::inline base {

static_assert(std::endian::native == std::endian::little);

using Int128 = __int128;

constexpr int64_t kKiB = 1024;
constexpr int64_t kMiB = 1024 * kKiB;

template <class T>
T Load(const void* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

// Views a number's little-endian bytes. The view is valid only while `value` lives.
template <class T>
std::string_view BytesOf(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

template <class T>
T SwapBytes(T value) {
  auto bytes = std::bit_cast<std::array<char, sizeof(T)>>(value);
  std::ranges::reverse(bytes);
  return std::bit_cast<T>(bytes);
}

// A big-endian two's-complement number, sign-extended.
inline Int128 LoadBigEndian(std::string_view bytes) {
  unsigned __int128 value = !bytes.empty() && (bytes[0] & 0x80) != 0 ? -1 : 0;
  for (const char byte : bytes) value = (value << 8) | static_cast<uint8_t>(byte);
  return static_cast<Int128>(value);
}

inline std::string BigEndianBytes(Int128 value, size_t size) {
  const Int128 swapped = SwapBytes(value);
  return std::string(BytesOf(swapped).substr(sizeof value - size));
}

inline void AppendVarint(std::string& out, uint64_t value) {
  for (; value >= 0x80; value >>= 7) out += static_cast<char>(value | 0x80);
  out += static_cast<char>(value);
}

inline void AppendZigZag(std::string& out, int64_t value) {
  AppendVarint(out, (static_cast<uint64_t>(value) << 1) ^ static_cast<uint64_t>(value >> 63));
}

// Reads from the front of some bytes, and fails instead of running past their end.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes = {}) : rest_(bytes) {}

  std::string_view rest() const { return rest_; }

  std::string_view Take(size_t size) {
    if (size > rest_.size()) FailAtEnd();
    const std::string_view taken(rest_.data(), size);
    rest_.remove_prefix(size);
    return taken;
  }

  template <class T>
  T Fixed() {
    return Load<T>(Take(sizeof(T)).data());
  }

  uint64_t Varint() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const auto byte = Fixed<uint8_t>();
      value |= uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return value;
    }
    FailAtEnd();
  }

  int64_t ZigZag() {
    const uint64_t value = Varint();
    return static_cast<int64_t>((value >> 1) ^ -(value & 1));
  }

 private:
  [[noreturn, gnu::noinline]] static void FailAtEnd() {
    throw Error(kCorrupt, "it ends in the middle of a value");
  }

  std::string_view rest_;
};

}  // namespace calve::inline base
