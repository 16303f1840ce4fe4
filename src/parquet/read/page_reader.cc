#include "parquet/read/page_reader.h"

#include <algorithm>
#include <utility>

#include "columns/column.h"
#include "parquet/thrift.h"

namespace calve::parquet {
namespace {

constexpr int64_t kReadAheadBytes = 8 * kKiB;
constexpr int64_t kUsualHeaderBytes = 128;
constexpr int64_t kMostHeaderBytes = 16 * kMiB;

int64_t Size(ThriftReader& in) {
  const int64_t size = in.ZigZag();
  if (size < 0 || size > INT32_MAX) Fail(kCorrupt, "a page header does not parse");
  return size;
}

// The fields 1 and 2 are older bounds, which some writers chose in the wrong order.
void ReadStatistics(ThriftReader& in, PageHeader& header) {
  in.Struct([&](int64_t id, ThriftType type) {
    if (type != ThriftType::kBinary || (id != 5 && id != 6)) return false;
    (id == 5 ? header.upper : header.lower) = in.Take(in.Varint());
    return true;
  });
}

// Reads a field of a data, dictionary or version 2 page's header, which number fields differently.
bool ReadDetail(ThriftReader& in, int64_t kind, int64_t id, ThriftType type, PageHeader& header) {
  constexpr int kData = 5;
  constexpr int kDataV2 = 8;
  if (kind == kDataV2 && id == 7) header.is_compressed = type == ThriftType::kTrue;
  if (type == ThriftType::kStruct && id == kind) {
    ReadStatistics(in, header);
    return true;
  }
  if (type != ThriftType::kI32) return false;
  const int64_t value = Size(in);
  if (id == 1) header.values = value;
  if (id == (kind == kDataV2 ? 4 : 2)) header.encoding = static_cast<Encoding>(value);
  if (kind == kData && id == 3) header.definition_encoding = static_cast<Encoding>(value);
  if (kind == kData && id == 4) header.repetition_encoding = static_cast<Encoding>(value);
  if (kind == kDataV2 && id == 5) header.definition_bytes = value;
  if (kind == kDataV2 && id == 6) header.repetition_bytes = value;
  return true;
}

PageHeader ReadHeader(ThriftReader& in) {
  PageHeader header;
  in.Struct([&](int64_t id, ThriftType type) {
    if (type == ThriftType::kStruct) {
      in.Struct([&](int64_t inner, ThriftType inner_type) {
        return ReadDetail(in, id, inner, inner_type, header);
      });
      return true;
    }
    if (type != ThriftType::kI32 || id < 1 || id > 4) return false;
    if (id == 1) header.type = static_cast<PageType>(Size(in));
    if (id == 2) header.raw_bytes = Size(in);
    if (id == 3) header.bytes = Size(in);
    if (id == 4) header.checksum = static_cast<uint32_t>(in.ZigZag());
    return true;
  });
  return header;
}

}  // namespace

std::span<char> Scratch::Resize(size_t size) {
  // Arrow's pool keeps its memory in huge pages, where malloc would map and fault it anew.
  if (!buffer_ || std::cmp_greater(size + kPadding, buffer_->size()))
    buffer_ = columns::Allocate(static_cast<int64_t>(size + (size / 4) + kPadding));
  used_ = {buffer_->mutable_data_as<char>(), size};
  return used_;
}

std::string_view PageReader::Fetch(int64_t offset, int64_t size) {
  if (offset < 0 || offset >= file_.Size()) Fail(kCorrupt, "a column ends before its last row");
  size = std::min(size, file_.Size() - offset);
  if (offset < fetched_offset_ || offset + size > fetched_offset_ + std::ssize(fetched_.view())) {
    // Old writers recorded chunks as shorter than they are, so their end only limits reading ahead.
    const int64_t ahead =
        std::clamp<int64_t>(std::min(end_, file_.Size()) - offset - size, 0, kReadAheadBytes);
    file_.ReadAt(offset, fetched_.Resize(size + ahead));
    fetched_offset_ = offset;
  }
  return fetched_.view().substr(offset - fetched_offset_);
}

storage::ByteRange PageReader::Unread() const {
  return {.offset = next_offset_, .size = end_ - next_offset_ + kUsualHeaderBytes};
}

const PageHeader& PageReader::Next() {
  for (int64_t size = kUsualHeaderBytes;; size *= 16) {
    const std::string_view bytes = Fetch(next_offset_, size);
    ThriftReader in(bytes);
    try {
      header_ = ReadHeader(in);
      next_offset_ += std::ssize(bytes) - std::ssize(in.rest()) + header_.bytes;
      return header_;
    } catch (const Error&) {
      if (size >= kMostHeaderBytes || std::ssize(bytes) < size) throw;
    }
  }
}

std::string_view PageReader::Body() {
  const std::string_view stored =
      ByteReader(Fetch(next_offset_ - header_.bytes, header_.bytes)).Take(header_.bytes);
  if (header_.checksum && Crc32(stored) != header_.checksum)
    Fail(kCorrupt, "a page fails its checksum");
  if (codec_ == Codec::kNone || !header_.is_compressed) return stored;
  const int64_t level_bytes = header_.definition_bytes + header_.repetition_bytes;
  if (level_bytes > std::min(header_.bytes, header_.raw_bytes))
    Fail(kCorrupt, "a page's levels are longer than the page");
  const std::span<char> body = body_.Resize(header_.raw_bytes);
  stored.copy(body.data(), level_bytes);
  Decompress(codec_, stored.substr(level_bytes), body.subspan(level_bytes));
  return body_.view();
}

}  // namespace calve::parquet
