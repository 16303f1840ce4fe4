#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "parquet/write/column_encoder.h"

namespace calve::parquet {

// What the footer says of a column chunk that has been written.
struct ChunkSummary {
  int64_t offset = 0;
  int64_t data_offset = 0;
  int64_t bytes = 0;
  int64_t raw_bytes = 0;
  int32_t dictionary_encoded_pages = 0;
  int32_t plain_pages = 0;
  Statistics statistics;
  std::string column_index;  // Empty where NaN would make its bounds misleading.
  std::string offset_index;
  std::optional<storage::ByteRange> bloom_filter;
};

struct RowGroupSummary {
  int64_t rows = 0;
  std::vector<ChunkSummary> chunks;
};

// Summarizes a column chunk whose sealed pages are written from `offset` on.
ChunkSummary Summarize(const std::vector<Page>& pages, const Type& type, int64_t offset);

// Returns what follows the last row group, which ends at `offset`: page indexes, footer and magic.
std::string SerializeTail(const Fields& fields, const std::vector<Leaf>& leaves,
                          const std::vector<RowGroupSummary>& row_groups, Codec codec,
                          int64_t offset);

}  // namespace calve::parquet
