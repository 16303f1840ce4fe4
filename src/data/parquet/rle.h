#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

// Parquet's hybrid of run-length encoding and bit packing, for levels and dictionary indices.
namespace calve::pq {

void EncodeRle(std::span<const uint8_t> values, int bit_width, std::string& out);
void EncodeRle(std::span<const uint32_t> values, int bit_width, std::string& out);
void EncodeRun(uint32_t value, size_t count, int bit_width, std::string& out);

// Fills `out`, or fails if the bytes end first.
void DecodeRle(std::string_view bytes, int bit_width, std::span<uint8_t> out);
void DecodeRle(std::string_view bytes, int bit_width, std::span<uint32_t> out);
// Whether the bytes start with one run of at least `count` times `value`.
bool IsRun(std::string_view bytes, uint8_t value, size_t count);

}  // namespace calve::pq
