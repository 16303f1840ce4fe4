#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

// Rows in memory, as Arrow arrays. A Column is one array, a Batch is columns of equal length, a
// BatchStream yields batches, and a RowStream adds their schema. Rows are *conformed* when they
// have exactly a table's columns, in its order and with its types, as the writer requires.
//
// arrow_types.h maps between Iceberg and Arrow types; column.h and column_builder.h read and build
// values; row_filter.h evaluates filters; spill.h sets them aside on disk.
// typing/ infers types for values (TypeOf) and conforms rows without changing a value (Conformed).
// keys/ hashes, sorts and partitions rows by key.
//
// To accept another Arrow type, map it in PrimitiveFor, and convert it in typing/conversion.cc.
namespace calve::columns {

using Column = std::shared_ptr<arrow::ArrayData>;
using ArrowType = std::shared_ptr<arrow::DataType>;
using ArrowSchemaPtr = std::shared_ptr<arrow::Schema>;

// Rows as Arrow columns of equal length. The schema is passed separately.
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

// A mask has one byte for each row: 1 if the row is kept, and 0 if not.
using Mask = std::vector<uint8_t>;

// Returns the memory that these rows take, without the rest of the buffers that they share.
int64_t BytesOfColumn(const arrow::ArrayData& column, int64_t offset, int64_t length);

Column Concatenate(const std::vector<Column>& pieces);
Column Take(const Column& column, std::span<const int32_t> rows);
Column ApplyMask(const Column& column, std::span<const uint8_t> mask);
Column Cast(const Column& column, const ArrowType& type);

// Returns the field at these positions in nested structs. It is null wherever a parent is null.
Column Descend(Column column, std::span<const int> positions);

// Reorders the rows of all batches into one batch. `order` must be a permutation of the row
// numbers, which run on from one batch to the next.
Batch Gather(const Batches& batches, std::span<const int32_t> order);

// Splits the batches that are larger than `bytes`.
BatchStream SplitBatches(BatchStream stream, int64_t bytes);
// Reads up to `bytes` ahead, on a thread of its own.
BatchStream ReadAhead(BatchStream stream, int64_t bytes);
BatchStream StreamOf(Batches batches);

Batch FromRecordBatch(const arrow::RecordBatch& batch);
std::shared_ptr<arrow::RecordBatch> ToRecordBatch(const Batch& batch, const ArrowSchemaPtr& schema);

}  // namespace calve::columns

// Every later folder uses these, so they need no prefix.
namespace calve {
using columns::ArrowSchemaPtr, columns::ArrowType, columns::Batch, columns::Batches,
    columns::BatchStream, columns::Column, columns::Mask, columns::RowStream;
}  // namespace calve
