#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/compression.h"
#include "format/geo/extent.h"
#include "format/schema/value.h"
#include "parquet/bloom_filter.h"
#include "parquet/write/shred.h"

namespace calve::parquet {

// The statistics of a page, a column chunk or a whole file.
struct Statistics {
  int64_t values = 0;  // Nulls included.
  int64_t nulls = 0;
  int64_t nans = 0;
  Value lower;
  Value upper;
  Extent extent;  // A spatial column has this instead of bounds.

  void Add(const Statistics& other);
};

struct Page {
  PageType type = PageType::kData;
  Encoding encoding = Encoding::kPlain;
  int64_t rows = 0;
  Statistics statistics;
  std::string header;  // Empty until sealed.
  std::string body;
  int64_t raw_bytes = 0;
  int64_t plain_longs = 0;  // The number of plain INT64 values that end the uncompressed body.

  // Compresses the body and writes the header. This is separate from encoding, so that all cores
  // can share one column's work. A faster method may replace the codec if it compresses nearly as
  // well as the codec did on `earlier`, a sealed page of the same column, which may be nullptr.
  void Seal(Compression compression, const Page* earlier);
};

struct PageLimits {
  int64_t rows = 20'000;
  int64_t bytes = 4 * kMiB;  // Long values pack worse in smaller pages.
  int64_t dictionary_bytes = 2 * kMiB;
  BloomLimits bloom_filter;
};

// Encodes one leaf of one row group: version 1 pages, plain or with a dictionary, which is what
// every engine reads.
class ColumnEncoder {
 public:
  static std::unique_ptr<ColumnEncoder> Make(const Leaf& leaf, PageLimits limits);
  virtual ~ColumnEncoder() = default;

  // `column` is the top-level column that contains the leaf.
  virtual void Append(const arrow::ArrayData& column) = 0;
  // Ends the open page, and puts the dictionary, if there is one, before all others.
  virtual void Finish() = 0;
  // Return the encoded size, and the memory, of the dictionary and the unfinished page.
  virtual int64_t OpenBytes() const = 0;
  virtual int64_t OpenMemory() const = 0;

  std::vector<Page> pages;
  std::optional<BloomFilterWriter> bloom_filter;
};

}  // namespace calve::parquet
