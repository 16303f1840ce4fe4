#include "base/compression.h"

#include <arrow/util/compression.h>
#include <libdeflate.h>
#include <zstd.h>

#include <algorithm>
#include <map>
#include <memory>
#include <utility>

#include "base/arrow_status.h"
#include "base/text.h"

namespace calve::inline base {
namespace {

const uint8_t* Unsigned(const char* bytes) { return reinterpret_cast<const uint8_t*>(bytes); }
uint8_t* Unsigned(char* bytes) { return reinterpret_cast<uint8_t*>(bytes); }

arrow::Compression::type ToArrow(Codec codec) {
  using enum arrow::Compression::type;
  static const std::map<Codec, arrow::Compression::type> kTypes = {
      {Codec::kSnappy, SNAPPY},        {Codec::kGzip, GZIP}, {Codec::kBrotli, BROTLI},
      {Codec::kLz4Hadoop, LZ4_HADOOP}, {Codec::kZstd, ZSTD}, {Codec::kLz4, LZ4}};
  if (const auto found = kTypes.find(codec); found != kTypes.end()) return found->second;
  Fail(kUnsupported, "Parquet codec {} is not supported", static_cast<int>(codec));
}

// Codecs keep state that is costly to make and unsafe to share, so each thread has its own.
arrow::util::Codec& CodecFor(Compression compression) {
  thread_local std::map<std::pair<Codec, int>, std::unique_ptr<arrow::util::Codec>> codecs;
  const arrow::Compression::type type = ToArrow(compression.codec);
  int level = arrow::util::kUseDefaultCompressionLevel;
  if (arrow::util::Codec::SupportsCompressionLevel(type)) level = compression.level.value_or(level);
  auto& codec = codecs[{compression.codec, level}];
  if (!codec) codec = Unwrap(arrow::util::Codec::Create(type, level));
  return *codec;
}

[[noreturn]] void FailToDecompress() { Fail(kCorrupt, "a block does not decompress"); }

template <class T>
T Decompressed(arrow::Result<T> result) {
  if (!result.ok() && !result.status().IsOutOfMemory()) FailToDecompress();
  return Unwrap(std::move(result));
}

// Arrow would make a new context for each page, which in a virtual machine is slow.
std::string CompressWithZstd(std::string_view bytes, int level) {
  thread_local const std::shared_ptr<ZSTD_CCtx> context(ZSTD_createCCtx(), ZSTD_freeCCtx);
  const size_t room = ZSTD_compressBound(bytes.size());
  const auto out = std::make_unique_for_overwrite<char[]>(room);
  const size_t size =
      ZSTD_compressCCtx(context.get(), out.get(), room, bytes.data(), bytes.size(), level);
  if (ZSTD_isError(size) != 0) Fail(kNoSpace, "there is not enough memory to compress a block");
  return {out.get(), size};
}

size_t DecompressWithZstd(std::string_view bytes, std::span<char> out) {
  thread_local const std::shared_ptr<ZSTD_DCtx> context(ZSTD_createDCtx(), ZSTD_freeDCtx);
  const size_t size =
      ZSTD_decompressDCtx(context.get(), out.data(), out.size(), bytes.data(), bytes.size());
  if (ZSTD_isError(size) != 0) FailToDecompress();
  return size;
}

void CheckInflated(size_t size) {
  if (size > kMostInflatedBytes) Fail(kUnsupported, "it unpacks to more than 1 GiB");
}

std::string DecompressStream(Codec codec, std::string_view bytes) {
  std::string out;
  DecompressInPieces(codec, bytes, [&](std::string_view piece) {
    CheckInflated(out.size() + piece.size());
    out += piece;
    return true;
  });
  return out;
}

}  // namespace

Codec ParseCodec(std::string_view name) {
  static const std::map<std::string, Codec> kCodecs = {
      {"zstd", Codec::kZstd},         {"snappy", Codec::kSnappy}, {"gzip", Codec::kGzip},
      {"brotli", Codec::kBrotli},     {"lz4", Codec::kLz4},       {"lz4_raw", Codec::kLz4},
      {"uncompressed", Codec::kNone}, {"none", Codec::kNone}};
  if (const auto found = kCodecs.find(Lower(name)); found != kCodecs.end()) return found->second;
  Fail(kInvalid, "unknown compression '{}'; use zstd, snappy, gzip, brotli, lz4 or uncompressed",
       name);
}

std::string Compress(Compression compression, std::string_view bytes) {
  if (compression.codec == Codec::kNone) return std::string(bytes);
  if (compression.codec == Codec::kZstd)
    return CompressWithZstd(bytes, compression.level.value_or(1));
  arrow::util::Codec& codec = CodecFor(compression);
  const int64_t room = codec.MaxCompressedLen(std::ssize(bytes), Unsigned(bytes.data()));
  const auto out = std::make_unique_for_overwrite<char[]>(room);
  const int64_t size =
      Unwrap(codec.Compress(std::ssize(bytes), Unsigned(bytes.data()), room, Unsigned(out.get())));
  return {out.get(), static_cast<size_t>(size)};
}

void Decompress(Codec codec, std::string_view bytes, std::span<char> out) {
  if (out.empty()) return;
  const size_t size = codec == Codec::kZstd
                          ? DecompressWithZstd(bytes, out)
                          : Decompressed(CodecFor({.codec = codec})
                                             .Decompress(std::ssize(bytes), Unsigned(bytes.data()),
                                                         std::ssize(out), Unsigned(out.data())));
  if (size != out.size()) Fail(kCorrupt, "a block has the wrong size");
}

void DecompressInPieces(Codec codec, std::string_view bytes,
                        const std::function<bool(std::string_view)>& take) {
  const auto stream = Unwrap(CodecFor({.codec = codec}).MakeDecompressor());
  std::string out(size_t{1} << 16, 0);
  while (!bytes.empty() || !stream->IsFinished()) {
    if (stream->IsFinished()) Check(stream->Reset());
    const auto step = Decompressed(stream->Decompress(std::ssize(bytes), Unsigned(bytes.data()),
                                                      std::ssize(out), Unsigned(out.data())));
    if (step.bytes_read + step.bytes_written == 0)
      Fail(kCorrupt, "its compressed data is cut short");
    bytes.remove_prefix(step.bytes_read);
    if (!take(std::string_view(out).substr(0, step.bytes_written))) return;
  }
}

std::string Deflate(std::string_view bytes) {
  thread_local const std::shared_ptr<libdeflate_compressor> state(libdeflate_alloc_compressor(3),
                                                                  libdeflate_free_compressor);
  std::string out(libdeflate_deflate_compress_bound(state.get(), bytes.size()), 0);
  out.resize(
      libdeflate_deflate_compress(state.get(), bytes.data(), bytes.size(), out.data(), out.size()));
  return out;
}

std::string Inflate(std::string_view bytes) {
  thread_local const std::shared_ptr<libdeflate_decompressor> state(libdeflate_alloc_decompressor(),
                                                                    libdeflate_free_decompressor);
  std::string out;
  size_t size = 0;
  auto result = LIBDEFLATE_INSUFFICIENT_SPACE;
  while (result == LIBDEFLATE_INSUFFICIENT_SPACE) {
    CheckInflated(out.size() + 1);
    out.resize(std::min(kMostInflatedBytes, std::max((bytes.size() * 8) + 64, out.size() * 2)));
    result = libdeflate_deflate_decompress(state.get(), bytes.data(), bytes.size(), out.data(),
                                           out.size(), &size);
  }
  if (result != LIBDEFLATE_SUCCESS) FailToDecompress();
  out.resize(size);
  return out;
}

std::string Gunzip(std::string_view bytes) { return DecompressStream(Codec::kGzip, bytes); }

std::string Unzstd(std::string_view bytes) { return DecompressStream(Codec::kZstd, bytes); }

uint32_t Crc32(std::string_view bytes) { return libdeflate_crc32(0, bytes.data(), bytes.size()); }

}  // namespace calve::inline base
