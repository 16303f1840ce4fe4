#include "columns/column.h"

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/extension_type.h>
#include <arrow/util/bitmap_ops.h>

#include "base/arithmetic.h"
#include "base/arrow_status.h"
#include "base/json.h"
#include "columns/arrow_types.h"
#include "columns/encoded_types.h"
#include "format/schema/schema_json.h"
#include "format/variant/variant.h"

namespace calve::columns {
namespace {

BufferPtr OneRange(size_t length) {
  return arrow::Buffer::FromVector<int32_t>({0, static_cast<int32_t>(length)});
}

Column FromJson(const Json& json, const Type& type, std::string Field::* which) {
  const ArrowType arrow_type = ToArrow(type);
  if (json.is_null()) return ColumnOfNulls(arrow_type, 1);
  if (!type.IsNested()) return ColumnOf(ValueFromJson(json, type), type);
  const auto column_of = [which](const Json& items, const Field& field) {
    std::vector<Column> rows = {ColumnOfNulls(ToArrow(field.type), 0)};
    for (const Json& item : items) rows.push_back(FromJson(item, field.type, which));
    return Concatenate(rows);
  };
  if (type.id == TypeId::kList) {
    return arrow::ArrayData::Make(arrow_type, 1, {nullptr, OneRange(json.size())},
                                  {column_of(json, type.fields[0])});
  }
  if (type.id == TypeId::kMap) {
    const Column keys = column_of(Items(json, "keys"), type.fields[0]);
    const Column values = column_of(Items(json, "values"), type.fields[1]);
    if (keys->length != values->length)
      Fail(kCorrupt, "a map's default has more keys than values, or fewer");
    const Column entries = arrow::ArrayData::Make(arrow_type->field(0)->type(), keys->length,
                                                  {nullptr}, {keys, values});
    return arrow::ArrayData::Make(arrow_type, 1, {nullptr, OneRange(keys->length)}, {entries});
  }
  std::vector<Column> children;
  for (const Field& field : type.fields) {
    const auto given = json.find(std::to_string(field.id));
    children.push_back(given == json.end() ? DefaultOf(field, which)
                                           : FromJson(*given, field.type, which));
  }
  return arrow::ArrayData::Make(arrow_type, 1, {nullptr}, children);
}

}  // namespace

const arrow::DataType& StorageType(const arrow::DataType& type) {
  if (type.id() != arrow::Type::EXTENSION) return type;
  return *static_cast<const arrow::ExtensionType&>(type).storage_type();
}

ByteStrings::ByteStrings(const arrow::ArrayData& column)
    : width(StorageType(*column.type).byte_width()) {
  if (width < 0) offsets = column.GetValues<int32_t>(1);
  data =
      width < 0 ? column.GetValues<char>(2, 0) : column.GetValues<char>(1, column.offset * width);
}

Value ValueAt(const arrow::ArrayData& column, int64_t row) {
  if (!IsValid(column, row)) return {};
  if (IsVariant(*column.type)) {
    const auto part = [&](int i) {
      return ByteStrings(*column.child_data[i])[column.offset + row];
    };
    return std::string(VariantKeys(part(0)).bytes()).append(part(1));
  }
  return VisitValues(column, [&](auto values) {
    return ToValue(values[row], arrow::is_decimal(column.type->id()));
  });
}

Batch TermColumns::Of(const Batch& batch) const {
  Batch sources{.rows = batch.rows};
  for (const std::vector<int>& positions : positions_) {
    sources.columns.push_back(
        Descend(batch.columns[positions[0]], std::span(positions).subspan(1)));
  }
  return sources;
}

BufferPtr Allocate(int64_t bytes) { return Unwrap(arrow::AllocateBuffer(bytes)); }

BufferPtr PackBits(std::span<const uint8_t> bytes) {
  BufferPtr buffer = Allocate(CeilDivide(std::ssize(bytes), 8));
  uint8_t* out = buffer->mutable_data();
  // The product moves the lowest bit of each of eight bytes into the highest byte.
  const auto pack = [](uint64_t eight) {
    return static_cast<uint8_t>((eight * 0x0102040810204080) >> 56);
  };
  size_t at = 0;
  for (; at + 8 <= bytes.size(); at += 8) *out++ = pack(Load<uint64_t>(&bytes[at]));
  if (at < bytes.size()) {
    uint64_t tail = 0;
    std::memcpy(&tail, &bytes[at], bytes.size() - at);
    *out = pack(tail);
  }
  return buffer;
}

BufferPtr ValidityOf(const arrow::ArrayData& column) {
  if (column.GetNullCount() == 0) return nullptr;
  if (column.offset == 0) return column.buffers[0];
  return Unwrap(arrow::internal::CopyBitmap(arrow::default_memory_pool(), column.buffers[0]->data(),
                                            column.offset, column.length));
}

Column Relabel(const Column& column, const ArrowType& type) {
  if (column->type == type) return column;
  Column copy = column->Copy();
  copy->type = type;
  return copy;
}

Column ToExactType(const Column& column, const ArrowType& type) {
  if (arrow::is_decimal(type->id()) && column->type->id() != type->id()) return Cast(column, type);
  Column copy = column->Copy();
  copy->type = type;
  for (int i = 0; i < type->num_fields(); ++i)
    copy->child_data[i] = ToExactType(copy->child_data[i], type->field(i)->type());
  return copy;
}

Column ReplaceEncoded(const Column& column, const Field& field, const Replacer& replace) {
  if (field.type.IsEncoded()) return replace(column, field);
  if (!AnyType(field.type, &Type::IsEncoded)) return column;
  // The children of a slice have all of their rows.
  Column copy = Concatenate({column})->Copy();
  if (field.type.id == TypeId::kMap) copy->child_data[0] = copy->child_data[0]->Copy();
  std::vector<Column>& children =
      (field.type.id == TypeId::kMap ? copy->child_data[0] : copy)->child_data;
  for (size_t i = 0; i < children.size(); ++i)
    children[i] = ReplaceEncoded(children[i], field.type.fields[i], replace);
  return copy;
}

Column ColumnOfNulls(const ArrowType& type, int64_t rows) {
  return Unwrap(arrow::MakeArrayOfNull(type, rows))->data();
}

Column ColumnOf(const Value& value, const Type& type) {
  const ArrowType arrow_type = ToArrow(type);
  if (IsNull(value)) return ColumnOfNulls(arrow_type, 1);
  if (type.id == TypeId::kVariant) Fail(kCorrupt, "a variant has a default or a partition value");
  const auto* unscaled = std::get_if<Int128>(&value);
  const std::string bytes =
      unscaled != nullptr ? std::string(BytesOf(*unscaled)) : ToBytes(value, type);
  const int width = StorageType(*arrow_type).byte_width();
  if (width > 0 && width != std::ssize(bytes))
    Fail(kCorrupt, "a partition value does not fit the type {}", ToString(type));
  arrow::BufferVector buffers = {nullptr, Allocate(std::ssize(bytes))};
  std::ranges::copy(bytes, buffers[1]->mutable_data_as<char>());
  if (width < 0) buffers.insert(buffers.begin() + 1, OneRange(bytes.size()));
  return arrow::ArrayData::Make(arrow_type, 1, std::move(buffers), 0);
}

Column DefaultOf(const Field& field, std::string Field::* which) {
  return FromJson((field.*which).empty() ? Json() : ParseJson(field.*which), field.type, which);
}

Column Repeat(const Column& one_row, int64_t rows) {
  if (!IsValid(*one_row, 0)) return ColumnOfNulls(one_row->type, rows);
  return Take(one_row, std::vector<int32_t>(rows));
}

}  // namespace calve::columns
