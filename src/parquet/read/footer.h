#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/compression.h"
#include "columns/stored_schema.h"
#include "format/geo/extent.h"
#include "parquet/format.h"
#include "storage/storage.h"

namespace parquet {
class FileMetaData;
}

namespace calve::parquet {

using columns::StoredField;

struct StoredColumn {
  Physical physical;
  int length = 0;  // Of kFixed.
  bool is_unsigned = false;
  int bits = 0;                // Of an integer, if its annotation says so.
  std::optional<int> scale;    // Of a decimal.
  int64_t nanos_per_tick = 0;  // Of a date, time or timestamp.
  Level max_definition = 0;
  Level max_repetition = 0;
};

struct Chunk {
  int64_t offset;
  int64_t bytes;
  int64_t raw_bytes;
  int64_t values;
  Codec codec;
};

// The statistics of a column chunk or page. The bounds are in the plain encoding.
struct StoredBounds {
  int64_t first_row = 0;
  std::optional<std::string> lower;
  std::optional<std::string> upper;
  std::optional<int64_t> nulls;  // Only of a chunk.
  bool may_have_nulls = true;
  bool only_nulls = false;
  bool are_exact = false;  // Whether the writer says that both bounds are values of the column.
  std::optional<Box> box;  // Only of a spatial column's chunk.
};

// Appends a page's next `count` values in the plain encoding, or as many as it still has.
using Transcoder = std::function<void(int count, std::string& plain)>;

// What a Parquet file says about itself, parsed by Arrow.
class Footer {
 public:
  explicit Footer(storage::InputFile& file);

  const std::vector<StoredField>& fields() const { return fields_; }
  const StoredColumn& column(int index) const { return columns_[index]; }
  // Returns the Iceberg type that holds a column's values. If there is none, it returns a kForeign
  // named "int96", "time_ns", "float16", "interval" or "decimal256".
  Type TypeOf(int column) const;
  // Returns the Arrow schema that the file was written from, or nullptr if it records none.
  std::shared_ptr<arrow::Schema> OriginalSchema() const;
  // calve gives no bounds for numbers among which there is a NaN. Other writers may.
  bool IsByCalve() const;
  // Returns what the writer has noted under this key, or "".
  std::string NoteOf(std::string_view key) const;
  int row_groups() const { return static_cast<int>(first_rows_.size()) - 1; }
  // FirstRow(row_groups()) is the number of rows in the file.
  int64_t FirstRow(int row_group) const { return first_rows_[row_group]; }
  int64_t Rows(int row_group) const { return FirstRow(row_group + 1) - FirstRow(row_group); }

  Chunk ChunkOf(int row_group, int column) const;
  StoredBounds ChunkBounds(int row_group, int column) const;
  // Where the chunk's Bloom filter starts, if it has one.
  std::optional<int64_t> BloomFilterOffset(int row_group, int column) const;
  // Empty if the file has no page index.
  std::vector<StoredBounds> PageBounds(storage::InputFile& file, int row_group, int column) const;

  // Has Arrow decode a page in one of the rarer encodings. `bytes` must outlive the transcoder.
  Transcoder ToPlain(int column, Encoding encoding, std::string_view bytes, int most_values) const;

 private:
  std::shared_ptr<::parquet::FileMetaData> metadata_;
  std::vector<StoredField> fields_;
  std::vector<StoredColumn> columns_;
  std::vector<int64_t> first_rows_ = {0};
};

}  // namespace calve::parquet
