#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace calve::columns {

using Column = std::shared_ptr<arrow::ArrayData>;
using ArrowType = std::shared_ptr<arrow::DataType>;
using ArrowSchemaPtr = std::shared_ptr<arrow::Schema>;

// Some rows, as Arrow columns. Their schema travels beside them.
struct Batch {
  int64_t rows = 0;
  std::vector<Column> columns;

  Batch Slice(int64_t offset, int64_t length) const;
  int64_t Bytes() const;
};
using Batches = std::vector<Batch>;

// Gives the next batch, or nothing after the last.
using BatchStream = std::function<std::optional<Batch>()>;

struct RowStream {
  ArrowSchemaPtr schema;
  BatchStream next;
};

// One byte for each row: whether it is kept.
using Mask = std::vector<uint8_t>;

// The memory that the column's own rows take, not counting what a slice leaves out.
int64_t BytesOfColumn(const arrow::ArrayData& column, int64_t offset, int64_t length);

Column Concatenate(const std::vector<Column>& pieces);
Column Take(const Column& column, std::span<const int32_t> rows);
Column Keep(const Column& column, std::span<const uint8_t> mask);
Column Cast(const Column& column, const ArrowType& type);

// The column at these positions in nested structs; null where any of them is.
Column Descend(Column column, std::span<const int> positions);

// Cuts batches that are larger than `bytes`.
BatchStream Chopped(BatchStream stream, int64_t bytes);
// Reads up to `bytes` ahead, on a thread of its own.
BatchStream ReadAhead(BatchStream stream, int64_t bytes);
BatchStream StreamOf(Batches batches);

Batch FromRecordBatch(const arrow::RecordBatch& batch);
std::shared_ptr<arrow::RecordBatch> ToRecordBatch(const Batch& batch, const ArrowSchemaPtr& schema);

}  // namespace calve::columns

// Every later folder uses these, so they need no prefix.
namespace calve {
using columns::ArrowSchemaPtr;
using columns::ArrowType;
using columns::Batch;
using columns::Batches;
using columns::BatchStream;
using columns::Column;
using columns::Mask;
using columns::RowStream;
}  // namespace calve
