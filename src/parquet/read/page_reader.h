#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "parquet/read/footer.h"

namespace calve::parquet {

// This many bytes past the end of a Scratch may be read, so short values copy at a constant size.
constexpr size_t kPadding = 48;

// A reusable buffer that is never zeroed.
class Scratch {
 public:
  // The contents are lost.
  std::span<char> Resize(size_t size);
  std::string_view view() const { return {used_.data(), used_.size()}; }

 private:
  std::shared_ptr<arrow::Buffer> buffer_;
  std::span<char> used_;
};

struct PageHeader {
  PageType type = PageType::kIndex;
  int64_t raw_bytes = 0;
  int64_t bytes = 0;
  std::optional<uint32_t> checksum;
  int64_t values = 0;  // Nulls included.
  Encoding encoding = Encoding::kPlain;
  Encoding definition_encoding = Encoding::kRle;
  Encoding repetition_encoding = Encoding::kRle;
  // Version 2 pages keep their levels, uncompressed, before the rest.
  int64_t definition_bytes = 0;
  int64_t repetition_bytes = 0;
  bool is_compressed = true;
  // Writers that make no page index may put a page's bounds here.
  std::optional<std::string> lower;
  std::optional<std::string> upper;
};

// Walks the pages of a column chunk. Of a page that is skipped it reads only the header.
class PageReader {
 public:
  PageReader(storage::InputFile& file, const Chunk& chunk)
      : file_(file),
        codec_(chunk.codec),
        next_offset_(chunk.offset),
        end_(chunk.offset + chunk.bytes) {}

  // Returns the part of the file that the reader may still read.
  storage::ByteRange Unread() const;
  const PageHeader& Next();
  // Returns the current page, checked and decompressed. It is padded, and valid until Next.
  std::string_view Body();

 private:
  // Returns at least `size` bytes, unless the file ends first.
  std::string_view Fetch(int64_t offset, int64_t size);

  storage::InputFile& file_;
  Codec codec_;
  int64_t next_offset_;
  int64_t end_;
  PageHeader header_;
  int64_t fetched_offset_ = 0;
  Scratch fetched_;
  Scratch body_;
};

}  // namespace calve::parquet
