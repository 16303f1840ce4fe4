#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/bytes.h"

// Parquet's hybrid of run-length encoding and bit packing, for levels and dictionary indices.
// T is uint8_t or uint32_t.
namespace calve::parquet {

template <class T>
void EncodeRle(std::span<const T> values, int bit_width, std::string& out);
void EncodeRun(uint32_t value, size_t count, int bit_width, std::string& out);

// Decodes only as far as it is asked to, since a few bytes can stand for billions of values.
template <class T>
class RleDecoder {
 public:
  RleDecoder(std::string_view bytes, int bit_width);
  // Returns a decoder of one bit-packed run that has no header.
  static RleDecoder Packed(std::string_view bytes, int bit_width);

  // Fills `out`, or fails if the bytes end first.
  void Read(std::span<T> out);

 private:
  void StartRun();

  ByteReader later_runs_;
  int bit_width_;
  // The current run repeats one value, or else is packed.
  std::optional<T> repeated_;
  std::string_view packed_;
  size_t length_ = 0;
  size_t taken_ = 0;
};

// Whether the bytes start with one run of at least `count` times `value`.
bool IsRun(std::string_view bytes, uint8_t value, size_t count);

}  // namespace calve::parquet
