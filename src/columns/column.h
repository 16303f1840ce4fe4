#pragma once

#include <arrow/array/data.h>
#include <arrow/buffer.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>

#include <algorithm>
#include <span>
#include <string_view>
#include <type_traits>

#include "base/bytes.h"
#include "columns/batch.h"
#include "format/schema/value.h"

// Reads and makes the values of Arrow columns.
namespace calve::columns {

using BufferPtr = std::shared_ptr<arrow::Buffer>;

inline bool GetBit(const uint8_t* bits, int64_t i) { return ((bits[i >> 3] >> (i & 7)) & 1) != 0; }

inline bool IsValid(const arrow::ArrayData& column, int64_t row) {
  if (column.buffers[0] == nullptr) return column.null_count != column.length;
  return GetBit(column.buffers[0]->data(), column.offset + row);
}

const arrow::DataType& StorageType(const arrow::DataType& type);

// A view of fixed-width values. It allows for unaligned buffers, which other libraries may pass.
template <class T>
struct Numbers {
  const uint8_t* data;

  explicit Numbers(const arrow::ArrayData& column)
      : data(column.GetValues<uint8_t>(1, column.offset * int64_t{sizeof(T)})) {}
  T operator[](int64_t i) const { return Load<T>(data + (i * sizeof(T))); }
};

struct Booleans {
  const uint8_t* bits;
  int64_t offset;

  explicit Booleans(const arrow::ArrayData& column)
      : bits(column.GetValues<uint8_t>(1, 0)), offset(column.offset) {}
  bool operator[](int64_t i) const { return GetBit(bits, offset + i); }
};

// A view of text, binary or fixed-size values.
struct ByteStrings {
  const int32_t* offsets = nullptr;
  const char* data;
  int64_t width;

  explicit ByteStrings(const arrow::ArrayData& column);
  std::string_view operator[](int64_t i) const {
    if (offsets == nullptr) return {data + (i * width), static_cast<size_t>(width)};
    return {data + offsets[i], static_cast<size_t>(offsets[i + 1] - offsets[i])};
  }
};

// Calls `visit` with the view that fits a column of a primitive Iceberg type.
template <class Visit>
auto VisitValues(const arrow::ArrayData& column, const Visit& visit) {
  switch (column.type->id()) {
    case arrow::Type::BOOL:
      return visit(Booleans(column));
    case arrow::Type::INT32:
    case arrow::Type::DATE32:
    case arrow::Type::DECIMAL32:
      return visit(Numbers<int32_t>(column));
    case arrow::Type::INT64:
    case arrow::Type::TIME64:
    case arrow::Type::TIMESTAMP:
    case arrow::Type::DECIMAL64:
      return visit(Numbers<int64_t>(column));
    case arrow::Type::DECIMAL128:
      return visit(Numbers<Int128>(column));
    case arrow::Type::FLOAT:
      return visit(Numbers<float>(column));
    case arrow::Type::DOUBLE:
      return visit(Numbers<double>(column));
    default:
      return visit(ByteStrings(column));
  }
}

template <class T>
constexpr bool kIsWholeNumber =
    std::is_same_v<T, int32_t> || std::is_same_v<T, int64_t> || std::is_same_v<T, Int128>;

template <class T>
Value ToValue(T value, bool is_decimal) {
  if constexpr (kIsWholeNumber<T>) {
    return is_decimal ? Value(Int128{value}) : Value(static_cast<int64_t>(value));
  } else if constexpr (std::is_same_v<T, std::string_view>) {
    return std::string(value);
  } else {
    return value;
  }
}

Value ValueAt(const arrow::ArrayData& column, int64_t row);

// Finds the source columns of sort or partition fields in batches of a schema.
class TermColumns {
 public:
  template <class Terms>
  TermColumns(const Terms& terms, const Fields& schema) {
    for (const auto& term : terms) {
      const int id = term.source_id;
      if (positions_.emplace_back(PositionsOf(schema, id)).empty())
        Fail(kInvalid, "the table is partitioned or sorted by column {}, which it no longer has",
             id);
      types_.push_back(FindField(schema, id)->type);
    }
  }

  const std::vector<Type>& types() const { return types_; }
  Batch Of(const Batch& batch) const;

 private:
  std::vector<std::vector<int>> positions_;
  std::vector<Type> types_;
};

// Copies exactly the bytes of `text`. memcpy branches on the size, and for words and sentences it
// mispredicts so often that a fixed number of overlapping copies is faster.
inline void CopyText(std::string_view text, char* out) {
  constexpr size_t kWord = 8;
  constexpr size_t kWords = 6;
  if (text.size() < kWord || text.size() > kWord * kWords) {
    text.copy(out, text.size());
    return;
  }
#pragma GCC unroll 6
  for (size_t word = 0; word < kWords; ++word) {
    const size_t at = std::min(word * kWord, text.size() - kWord);
    std::memcpy(out + at, text.data() + at, kWord);
  }
}

BufferPtr Allocate(int64_t bytes);
BufferPtr PackBits(std::span<const uint8_t> bytes);
// Returns the validity bitmap, shifted to start at bit 0, or nullptr if the column has no nulls.
BufferPtr ValidityOf(const arrow::ArrayData& column);

// Returns the column's buffers under another type, which must have the same layout.
Column Relabel(const Column& column, const ArrowType& type);
// Gives a conformed column exactly the `type` from ToArrow, which widens 32- and 64-bit decimals.
Column ToExactType(const Column& column, const ArrowType& type);
// Puts what `replace` returns in the place of each encoded column, at any depth. The types of the
// columns around them stay as they are.
using Replacer = std::function<Column(const Column&, const Field&)>;
Column ReplaceEncoded(const Column& column, const Field& field, const Replacer& replace);
Column ColumnOfNulls(const ArrowType& type, int64_t rows);
// Returns a column of one row.
Column ColumnOf(const Value& value, const Type& type);
// Returns one row that holds the field's `initial_default` or `write_default`.
Column DefaultOf(const Field& field, std::string Field::* which);
Column Repeat(const Column& one_row, int64_t rows);

}  // namespace calve::columns
