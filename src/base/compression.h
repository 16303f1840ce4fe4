#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace calve::inline base {

// The codecs of Parquet pages, with Parquet's numbers.
enum class Codec {
  kNone = 0,
  kSnappy = 1,
  kGzip = 2,
  kBrotli = 4,
  kLz4Hadoop = 5,
  kZstd = 6,
  kLz4 = 7
};

struct Compression {
  Codec codec = Codec::kZstd;
  std::optional<int> level;
};

Codec ParseCodec(std::string_view name);

std::string Compress(Compression compression, std::string_view bytes);
// Fails unless the result fills `out` exactly.
void Decompress(Codec codec, std::string_view bytes, std::span<char> out);

// Passes the decompressed bytes to `take` piece by piece, until `take` returns false.
void DecompressInPieces(Codec codec, std::string_view bytes,
                        const std::function<bool(std::string_view)>& take);

// Metadata files do not record their decompressed size, so the results of Inflate, Gunzip and
// Unzstd grow as needed, up to this limit.
constexpr size_t kMostInflatedBytes = size_t{1} << 30;
std::string Deflate(std::string_view bytes);
std::string Inflate(std::string_view bytes);
std::string Gunzip(std::string_view bytes);
std::string Unzstd(std::string_view bytes);

uint32_t Crc32(std::string_view bytes);

}  // namespace calve::inline base
