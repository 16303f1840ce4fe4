#include "data/batch.h"

#include <arrow/array/array_nested.h>
#include <arrow/array/concatenate.h>
#include <arrow/array/util.h>
#include <arrow/compute/cast.h>
#include <arrow/compute/exec.h>
#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>

#include <algorithm>

#include "base/arithmetic.h"
#include "base/arrow_status.h"
#include "base/pipeline.h"
#include "data/column.h"

namespace calve {
namespace {

template <class Offset>
int64_t BytesBehindOffsets(const arrow::ArrayData& column, int64_t offset, int64_t length) {
  const Offset* offsets = column.GetValues<Offset>(1) + offset;
  const int64_t items = offsets[length] - offsets[0];
  return (length * int64_t{sizeof(Offset)}) +
         (column.child_data.empty() ? items
                                    : BytesOfColumn(*column.child_data[0], offsets[0], items));
}

Column Select(const char* function, const Column& column, const Column& selection) {
  return Unwrap(arrow::compute::CallFunction(function, {column, selection})).array();
}

}  // namespace

Batch Batch::Slice(int64_t offset, int64_t length) const {
  if (length == rows) return *this;
  Batch slice{.rows = length};
  for (const Column& column : columns) slice.columns.push_back(column->Slice(offset, length));
  return slice;
}

int64_t Batch::Bytes() const {
  int64_t bytes = 0;
  for (const Column& column : columns) bytes += BytesOfColumn(*column, 0, rows);
  return bytes;
}

int64_t BytesOfColumn(const arrow::ArrayData& column, int64_t offset, int64_t length) {
  if (length == 0) return 0;
  const arrow::DataType& type = StorageType(*column.type);
  switch (type.id()) {
    case arrow::Type::STRING:
    case arrow::Type::BINARY:
    case arrow::Type::LIST:
    case arrow::Type::MAP:
      return BytesBehindOffsets<int32_t>(column, offset, length);
    case arrow::Type::LARGE_STRING:
    case arrow::Type::LARGE_BINARY:
    case arrow::Type::LARGE_LIST:
      return BytesBehindOffsets<int64_t>(column, offset, length);
    case arrow::Type::DICTIONARY: {  // As large as it will be once decoded.
      const int64_t entries = std::max<int64_t>(1, column.dictionary->length);
      return length *
             (1 + (BytesOfColumn(*column.dictionary, 0, column.dictionary->length) / entries));
    }
    case arrow::Type::STRING_VIEW:
    case arrow::Type::BINARY_VIEW: {
      const auto views =
          std::span(column.GetValues<arrow::BinaryViewType::c_type>(1) + offset, length);
      int64_t bytes = 0;
      for (const auto& view : views) bytes += std::max(view.size(), 0) + 4;
      return bytes;
    }
    case arrow::Type::STRUCT: {
      int64_t bytes = length;
      for (const Column& child : column.child_data)
        bytes += BytesOfColumn(*child, column.offset + offset, length);
      return bytes;
    }
    default:
      if (type.bit_width() > 0) return length * CeilDivide(type.bit_width(), 8);
      return length *
             (1 + (arrow::util::TotalBufferSize(column) / (column.offset + column.length)));
  }
}

Column Concatenate(const std::vector<Column>& pieces) {
  arrow::ArrayVector arrays;
  for (const Column& piece : pieces) arrays.push_back(arrow::MakeArray(piece));
  return Unwrap(arrow::Concatenate(arrays))->data();
}

Column Take(const Column& column, std::span<const int32_t> rows) {
  const auto indices = arrow::Buffer::Wrap(rows.data(), rows.size());
  return Select("array_take", column,
                arrow::ArrayData::Make(arrow::int32(), std::ssize(rows), {nullptr, indices}, 0));
}

Column Keep(const Column& column, std::span<const uint8_t> mask) {
  return Select(
      "array_filter", column,
      arrow::ArrayData::Make(arrow::boolean(), std::ssize(mask), {nullptr, PackBits(mask)}, 0));
}

Column Cast(const Column& column, const ArrowType& type) {
  // Arrow's casts of a slice work on all that comes before it too.
  const Column own = column->offset == 0 ? column : Concatenate({column});
  return Unwrap(arrow::compute::Cast(own, type)).array();
}

Column Descend(Column column, std::span<const int> positions) {
  for (const int position : positions) {
    column = Unwrap(arrow::StructArray(column).GetFlattenedField(position))->data();
  }
  return column;
}

BatchStream Chopped(BatchStream stream, int64_t bytes) {
  return [stream = std::move(stream), bytes, rest = Batch{},
          step = int64_t{0}]() mutable -> std::optional<Batch> {
    while (rest.rows == 0) {
      std::optional<Batch> next = stream();
      if (!next) return std::nullopt;
      rest = std::move(*next);
      step = CeilDivide(rest.rows, 1 + (rest.Bytes() / bytes));
    }
    if (rest.rows <= step) return std::exchange(rest, {});
    const Batch whole = std::exchange(rest, rest.Slice(step, rest.rows - step));
    return whole.Slice(0, step);
  };
}

BatchStream ReadAhead(BatchStream stream, int64_t bytes) {
  const auto read_all = [stream = std::move(stream)](const Pipeline<Batch>::Emit& emit) {
    while (const std::optional<Batch> batch = stream()) emit(*batch, batch->Bytes());
  };
  return
      [pipeline = std::make_shared<Pipeline<Batch>>(read_all, bytes)] { return pipeline->Next(); };
}

BatchStream StreamOf(Batches batches) {
  return [batches = std::move(batches), next = size_t{0}]() mutable -> std::optional<Batch> {
    if (next == batches.size()) return std::nullopt;
    return std::move(batches[next++]);
  };
}

Batch FromRecordBatch(const arrow::RecordBatch& batch) {
  return {.rows = batch.num_rows(), .columns = batch.column_data()};
}

std::shared_ptr<arrow::RecordBatch> ToRecordBatch(const Batch& batch,
                                                  const ArrowSchemaPtr& schema) {
  return arrow::RecordBatch::Make(schema, batch.rows, batch.columns);
}

}  // namespace calve
