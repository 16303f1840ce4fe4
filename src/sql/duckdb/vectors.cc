#include "sql/duckdb/vectors.h"

#include <arrow/util/bitmap_ops.h>

#include "columns/column.h"
#include "format/geo/wkb.h"
#include "sql/duckdb/variant/vectors.h"

namespace calve::sql {
namespace {

using enum TypeId;
using duck::FlatVector;
using duck::LogicalType;
using duck::PhysicalType;

// Keeps a column's memory alive for the strings that point into it.
struct ColumnBuffer : duck::VectorBuffer {
  explicit ColumnBuffer(Column column)
      : duck::VectorBuffer(duck::VectorBufferType::OPAQUE_BUFFER), column(std::move(column)) {}

  Column column;
};

// Some rows of a column.
struct Rows {
  const Column& column;
  int64_t first;
  int64_t count;
};

void Copy(const Rows& rows, duck::Vector& out, bool may_borrow);

void CopyValidity(const Rows& rows, duck::Vector& out) {
  const arrow::ArrayData& column = *rows.column;
  if (column.GetNullCount() == 0) return;
  duck::ValidityMask& validity = FlatVector::Validity(out);
  validity.EnsureWritable();
  arrow::internal::CopyBitmap(column.buffers[0]->data(), column.offset + rows.first, rows.count,
                              reinterpret_cast<uint8_t*>(validity.GetData()), 0);
}

void CopyFixed(const Rows& rows, duck::Vector& out, bool may_borrow) {
  const int64_t width = rows.column->type->byte_width();
  const uint8_t* values =
      rows.column->GetValues<uint8_t>(1, (rows.column->offset + rows.first) * width);
  if (may_borrow && reinterpret_cast<uintptr_t>(values) % width == 0) {
    FlatVector::SetData(out, const_cast<uint8_t*>(values));
  } else {
    std::memcpy(out.GetData(), values, rows.count * width);
  }
}

// DuckDB holds a decimal in the narrowest integer that its precision allows.
template <class Out>
void CopyDecimals(const Rows& rows, duck::Vector& out, bool may_borrow) {
  if (rows.column->type->byte_width() == sizeof(Out)) return CopyFixed(rows, out, may_borrow);
  columns::VisitValues(*rows.column, [&]<class View>(const View values) {
    using In = decltype(values[0]);
    if constexpr (columns::kIsWholeNumber<In>) {
      auto* narrow = reinterpret_cast<char*>(out.GetData());
      for (int64_t i = 0; i < rows.count; ++i) {
        const In value = values[rows.first + i];
        const auto kept = static_cast<Out>(value);
        if (kept != value && columns::IsValid(*rows.column, rows.first + i))
          Fail(kCorrupt, "a decimal has more digits than its column's type allows");
        std::memcpy(narrow + (i * sizeof kept), &kept, sizeof kept);
      }
    }
  });
}

void CopyStrings(const Rows& rows, duck::Vector& out) {
  const columns::ByteStrings values(*rows.column);
  auto* strings = FlatVector::GetData<duck::string_t>(out);
  for (int64_t i = 0; i < rows.count; ++i) {
    const std::string_view value = values[rows.first + i];
    strings[i] = {value.data(), static_cast<uint32_t>(value.size())};
  }
  duck::StringVector::AddBuffer(out, duck::make_buffer<ColumnBuffer>(rows.column));
}

// DuckDB flips a UUID's first bit, so that it sorts as a signed number.
void CopyUuids(const Rows& rows, duck::Vector& out) {
  const columns::ByteStrings values(*rows.column);
  auto* uuids = FlatVector::GetData<duck::hugeint_t>(out);
  for (int64_t i = 0; i < rows.count; ++i) {
    const Int128 number = LoadBigEndian(values[rows.first + i]);
    uuids[i] = {static_cast<int64_t>(number >> 64) ^ INT64_MIN, static_cast<uint64_t>(number)};
  }
}

// DuckDB relies on a shape being valid, little-endian WKB.
void CopyShapes(const Rows& rows, duck::Vector& out) {
  const columns::ByteStrings values(*rows.column);
  auto* shapes = FlatVector::GetData<duck::string_t>(out);
  for (int64_t i = 0; i < rows.count; ++i) {
    if (!columns::IsValid(*rows.column, rows.first + i)) continue;
    shapes[i] = duck::StringVector::AddStringOrBlob(
        out, WithParseContext("a shape", [&] { return ToWkb(ParseWkb(values[rows.first + i])); }));
  }
}

void CopyStructs(const Rows& rows, duck::Vector& out) {
  const arrow::ArrayData& column = *rows.column;
  auto& fields = duck::StructVector::GetEntries(out);
  for (size_t i = 0; i < fields.size(); ++i)
    Copy({column.child_data[i], column.offset + rows.first, rows.count}, *fields[i], false);
  // DuckDB expects the fields of a null struct to be null too.
  for (int64_t i = 0; column.GetNullCount() > 0 && i < rows.count; ++i) {
    if (!columns::IsValid(column, rows.first + i)) FlatVector::SetNull(out, i, true);
  }
}

// A map is a list of structs on both sides.
void CopyLists(const Rows& rows, duck::Vector& out) {
  const int32_t* offsets = rows.column->GetValues<int32_t>(1) + rows.first;
  auto* lists = FlatVector::GetData<duck::list_entry_t>(out);
  for (int64_t i = 0; i < rows.count; ++i)
    lists[i] = duck::list_entry_t(offsets[i] - offsets[0], offsets[i + 1] - offsets[i]);
  const int64_t items = offsets[rows.count] - offsets[0];
  duck::ListVector::Reserve(out, items);
  duck::ListVector::SetListSize(out, items);
  Copy({rows.column->child_data[0], offsets[0], items}, duck::ListVector::GetEntry(out), false);
}

void Copy(const Rows& rows, duck::Vector& out, bool may_borrow) {
  if (rows.count == 0) return;
  if (rows.column->type->id() == arrow::Type::NA)
    return FlatVector::Validity(out).SetAllInvalid(rows.count);
  const duck::LogicalTypeId id = out.GetType().id();
  if (id == duck::LogicalTypeId::VARIANT)
    return ImportVariants(*rows.column, rows.first, rows.count, out);
  CopyValidity(rows, out);
  if (id == duck::LogicalTypeId::UUID) return CopyUuids(rows, out);
  if (id == duck::LogicalTypeId::GEOMETRY) return CopyShapes(rows, out);
  switch (out.GetType().InternalType()) {
    case PhysicalType::BOOL: {
      const columns::Booleans values(*rows.column);
      auto* flags = FlatVector::GetData<bool>(out);
      for (int64_t i = 0; i < rows.count; ++i) flags[i] = values[rows.first + i];
      return;
    }
    case PhysicalType::INT16:
      return CopyDecimals<int16_t>(rows, out, may_borrow);
    case PhysicalType::INT32:
      return CopyDecimals<int32_t>(rows, out, may_borrow);
    case PhysicalType::INT64:
      return CopyDecimals<int64_t>(rows, out, may_borrow);
    case PhysicalType::INT128:
      return CopyDecimals<Int128>(rows, out, may_borrow);
    case PhysicalType::VARCHAR:
      return CopyStrings(rows, out);
    case PhysicalType::STRUCT:
      return CopyStructs(rows, out);
    case PhysicalType::LIST:
      return CopyLists(rows, out);
    default:
      return CopyFixed(rows, out, may_borrow);
  }
}

}  // namespace

LogicalType ToDuckDb(const Type& type) {
  using Id = duck::LogicalTypeId;
  // DuckDB has no nanoseconds with a zone, so it gets them in UTC.
  static const std::map<TypeId, Id> kPrimitives = {{kBoolean, Id::BOOLEAN},
                                                   {kInt, Id::INTEGER},
                                                   {kLong, Id::BIGINT},
                                                   {kFloat, Id::FLOAT},
                                                   {kDouble, Id::DOUBLE},
                                                   {kDate, Id::DATE},
                                                   {kTime, Id::TIME},
                                                   {kTimestamp, Id::TIMESTAMP},
                                                   {kTimestampTz, Id::TIMESTAMP_TZ},
                                                   {kTimestampNs, Id::TIMESTAMP_NS},
                                                   {kTimestampTzNs, Id::TIMESTAMP_NS},
                                                   {kString, Id::VARCHAR},
                                                   {kUuid, Id::UUID},
                                                   {kFixed, Id::BLOB},
                                                   {kBinary, Id::BLOB},
                                                   {kUnknown, Id::VARCHAR},
                                                   {kForeign, Id::VARCHAR}};
  if (kPrimitives.contains(type.id)) return kPrimitives.at(type.id);
  if (type.id == kVariant) return LogicalType::VARIANT();
  // DuckDB has no geography, so the name of the reference system says that it is one.
  if (type.IsSpatial())
    return LogicalType::GEOMETRY(type.id == kGeometry
                                     ? type.name
                                     : Format("geography:{}:{}", ToString(type.edges), type.name));
  if (type.id == kDecimal) return LogicalType::DECIMAL(type.precision, type.scale);
  duck::child_list_t<LogicalType> parts;
  for (const Field& field : type.fields) parts.emplace_back(field.name, ToDuckDb(field.type));
  if (type.id == kList) return LogicalType::LIST(parts[0].second);
  if (type.id == kMap) return LogicalType::MAP(parts[0].second, parts[1].second);
  return LogicalType::STRUCT(parts);
}

duck::Value ToDuckDb(const Column& column, const Type& type) {
  duck::Vector vector(ToDuckDb(type));
  Copy({column, 0, 1}, vector, false);
  return vector.GetValue(0);
}

void ColumnImporter::Import(const Column& column, int64_t first, int64_t count, duck::Vector& out) {
  if (out.GetType().id() == duck::LogicalTypeId::VARIANT &&
      column->GetNullCount() == column->length) {
    out.SetVectorType(duck::VectorType::CONSTANT_VECTOR);
    return duck::ConstantVector::SetNull(out, true);
  }
  if (!column->dictionary) return Copy({column, first, count}, out, true);
  const int64_t null_entry = column->dictionary->length;
  if (std::exchange(dictionary_, column->dictionary) != column->dictionary) {
    entries_ = duck::DictionaryVector::CreateReusableDictionary(out.GetType(), null_entry + 1);
    Copy({dictionary_, 0, null_entry}, entries_->data, false);
    FlatVector::SetNull(entries_->data, null_entry, true);
  }
  const duck::sel_t* indices = column->GetValues<duck::sel_t>(1) + first;
  if (column->GetNullCount() == 0)
    return out.Dictionary(entries_, duck::SelectionVector(const_cast<duck::sel_t*>(indices)));
  duck::SelectionVector with_nulls(count);
  for (int64_t i = 0; i < count; ++i)
    with_nulls.set_index(i, columns::IsValid(*column, first + i) ? indices[i] : null_entry);
  out.Dictionary(entries_, with_nulls);
}

}  // namespace calve::sql
