#include "columns/batch.h"

#include <arrow/array/array_nested.h>
#include <arrow/array/concatenate.h>
#include <arrow/array/util.h>
#include <arrow/compute/cast.h>
#include <arrow/compute/exec.h>
#include <arrow/record_batch.h>
#include <arrow/util/bitmap_ops.h>
#include <arrow/util/byte_size.h>

#include <algorithm>

#include "base/arithmetic.h"
#include "base/arrow_status.h"
#include "base/threads/pipeline.h"
#include "columns/column.h"

namespace calve::columns {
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

template <class T>
Column TakeNumbers(const arrow::ArrayData& column, std::span<const int32_t> rows) {
  const BufferPtr buffer = Allocate(std::ssize(rows) * int64_t{sizeof(T)});
  const Numbers<T> values(column);
  T* out = buffer->mutable_data_as<T>();
  for (const int64_t length = column.length; const int32_t row : rows) {
    if (row < 0 || row >= length)
      Fail(kInvalid, "a column refers to a value that it does not have");
    *out++ = values[row];
  }
  return arrow::ArrayData::Make(column.type, std::ssize(rows), {nullptr, buffer}, {},
                                column.dictionary, 0);
}

// To avoid a branch, this writes every value and advances only after one that is kept. So `out`
// needs room for one extra value.
template <class T, class ValueOf>
void CopyKept(std::span<const uint8_t> mask, const ValueOf value_of, T* out) {
  for (size_t row = 0; row < mask.size(); ++row) {
    *out = value_of(row);
    out += mask[row];
  }
}

template <class T>
arrow::BufferVector FilterValues(Numbers<T> values, std::span<const uint8_t> mask, int64_t kept) {
  const BufferPtr out = Allocate((kept + 1) * int64_t{sizeof(T)});
  CopyKept(mask, [values](size_t row) { return values[row]; }, out->mutable_data_as<T>());
  return {out};
}

arrow::BufferVector FilterValues(Booleans, std::span<const uint8_t>, int64_t) { return {}; }

arrow::BufferVector FilterValues(const ByteStrings values, std::span<const uint8_t> mask,
                                 int64_t kept) {
  constexpr int kShort = 48;
  const int32_t* in = values.offsets;
  if (in == nullptr) return {};
  int64_t total = 0;
  for (size_t row = 0; row < mask.size(); ++row) total += (in[row + 1] - in[row]) & -mask[row];
  const BufferPtr offsets = Allocate((kept + 1) * 4);
  const BufferPtr bytes = Allocate(total + kShort);
  auto* end = offsets->mutable_data_as<int32_t>();
  char* out = bytes->mutable_data_as<char>();
  const int32_t last_short = in[mask.size()] - kShort;
  int32_t at = *end = 0;
  for (size_t row = 0; row < mask.size(); ++row) {
    const int32_t begin = in[row];
    const int32_t size = (in[row + 1] - begin) & -mask[row];
    end += mask[row];
    if (size <= kShort && begin <= last_short)
      std::memcpy(out + at, values.data + begin, kShort);
    else
      std::copy_n(values.data + begin, size, out + at);
    *end = at += size;
  }
  return {offsets, arrow::SliceBuffer(bytes, 0, total)};
}

// Filters a column that keeps many rows. Arrow copies run by run, which is slow where deletes are
// scattered. Returns nullptr unless the column holds numbers or variable-length strings.
Column FilterDense(const arrow::ArrayData& column, std::span<const uint8_t> mask, int64_t kept) {
  if (!column.child_data.empty() || column.type->id() == arrow::Type::NA) return nullptr;
  const auto filter = [&](auto values) { return FilterValues(values, mask, kept); };
  arrow::BufferVector buffers =
      column.dictionary ? filter(Numbers<int32_t>(column)) : VisitValues(column, filter);
  if (buffers.empty()) return nullptr;
  buffers.insert(buffers.begin(), nullptr);
  if (column.GetNullCount() > 0) {
    Mask valid(kept + 1);
    CopyKept(mask, [&](size_t row) { return uint8_t{IsValid(column, row)}; }, valid.data());
    buffers[0] = PackBits(std::span(valid).first(kept));
  }
  return arrow::ArrayData::Make(column.type, kept, std::move(buffers), {}, column.dictionary);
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
    case arrow::Type::DICTIONARY: {  // Counts its size once decoded.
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
  // For the few thousand numbers of a query's batch, Arrow's lookup and bounds pass cost too much.
  const int width = column->GetNullCount() == 0 ? column->type->byte_width() : 0;
  if (width == 4) return TakeNumbers<int32_t>(*column, rows);
  if (width == 8) return TakeNumbers<int64_t>(*column, rows);
  const auto indices = arrow::Buffer::Wrap(rows.data(), rows.size());
  return Select("array_take", column,
                arrow::ArrayData::Make(arrow::int32(), std::ssize(rows), {nullptr, indices}, 0));
}

Column ApplyMask(const Column& column, std::span<const uint8_t> mask) {
  const int64_t rows = std::ssize(mask);
  const BufferPtr bits = PackBits(mask);
  const int64_t kept = arrow::internal::CountSetBits(bits->data(), 0, rows);
  if (Column dense = kept > rows / 4 ? FilterDense(*column, mask, kept) : nullptr) return dense;
  return Select("array_filter", column,
                arrow::ArrayData::Make(arrow::boolean(), rows, {nullptr, bits}, 0));
}

Column Cast(const Column& column, const ArrowType& type) {
  // Arrow's cast of a slice also processes all the rows before it, so a slice is copied first.
  const Column own = column->offset == 0 ? column : Concatenate({column});
  return Unwrap(arrow::compute::Cast(own, type)).array();
}

Column Descend(Column column, std::span<const int> positions) {
  for (const int position : positions) {
    column = Unwrap(arrow::StructArray(column).GetFlattenedField(position))->data();
  }
  return column;
}

BatchStream SplitBatches(BatchStream stream, int64_t bytes) {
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
  Batch taken{.rows = batch.num_rows(), .columns = batch.column_data()};
  // In Arrow's C interface, a batch is a struct, whose children may be longer than it is.
  for (Column& column : taken.columns) {
    if (column->length < taken.rows) Fail(kInvalid, "a column is shorter than its batch");
    if (column->length > taken.rows) column = column->Slice(0, taken.rows);
  }
  return taken;
}

std::shared_ptr<arrow::RecordBatch> ToRecordBatch(const Batch& batch,
                                                  const ArrowSchemaPtr& schema) {
  return arrow::RecordBatch::Make(schema, batch.rows, batch.columns);
}

}  // namespace calve::columns
