#include "sql/duckdb/result.h"

#include <arrow/c/bridge.h>
#include <arrow/extension/bool8.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <duckdb/common/arrow/arrow_converter.hpp>
#include <duckdb/common/types/geometry_crs.hpp>
#include <duckdb/common/vector_operations/vector_operations.hpp>
#include <duckdb/function/table/arrow/arrow_duck_schema.hpp>

#include "base/arithmetic.h"
#include "base/arrow_status.h"
#include "columns/arrow_types.h"
#include "columns/column.h"
#include "columns/encoded_types.h"
#include "columns/typing/conform.h"
#include "format/geo/crs.h"
#include "sql/duckdb/variant/vectors.h"
#include "sql/duckdb/vectors.h"

namespace calve::sql {
namespace {

using Text = duck::string_t;

// DuckDB's own export to Arrow costs as much as reading the rows did. Numbers, times and text,
// which most results consist of, are laid out nearly alike on both sides, and are copied here.
bool IsFlat(const std::shared_ptr<arrow::Field>& field) {
  const arrow::DataType& type = *field->type();
  if (arrow::is_decimal(type.id())) {
    const int digits = static_cast<const arrow::DecimalType&>(type).precision();
    const int stored_bytes = digits <= 4 ? 2 : digits <= 9 ? 4 : digits <= 18 ? 8 : 16;
    return stored_bytes == type.byte_width();
  }
  if (type.id() == arrow::Type::EXTENSION) return type.Equals(arrow::extension::bool8());
  return arrow::is_numeric(type.id()) || type.id() == arrow::Type::STRING ||
         type.id() == arrow::Type::DATE32 || type.id() == arrow::Type::TIMESTAMP;
}

columns::BufferPtr CopyBytes(const void* data, int64_t bytes) {
  columns::BufferPtr buffer = columns::Allocate(bytes);
  std::memcpy(buffer->mutable_data(), data, bytes);
  return buffer;
}

// Text that DuckDB has in a dictionary is copied straight from there.
Column CopyTexts(duck::Vector& vector, int64_t rows, const ArrowType& type) {
  duck::UnifiedVectorFormat format;
  vector.ToUnifiedFormat(rows, format);
  const Text* texts = duck::UnifiedVectorFormat::GetData<Text>(format);
  const duck::sel_t* picks = format.sel->data();
  const auto place = [picks](int64_t row) { return picks != nullptr ? picks[row] : row; };
  Mask present(format.validity.AllValid() ? 0 : rows);
  for (int64_t i = 0; i < std::ssize(present); ++i)
    present[i] = uint8_t{format.validity.RowIsValid(place(i))};

  const columns::BufferPtr ends = columns::Allocate((rows + 1) * 4);
  auto* offsets = ends->mutable_data_as<int32_t>();
  int64_t size = offsets[0] = 0;
  for (int64_t i = 0; i < rows; ++i) {
    size += present.empty() || present[i] != 0 ? texts[place(i)].GetSize() : 0;
    offsets[i + 1] = static_cast<int32_t>(size);
  }
  if (size > INT32_MAX) Fail(kInvalid, "a few rows hold more than 2 GiB in one column");
  const columns::BufferPtr bytes = columns::Allocate(size + Text::INLINE_BYTES);
  char* out = bytes->mutable_data_as<char>();
  for (int64_t i = 0; i < rows; ++i) {
    const size_t length = offsets[i + 1] - offsets[i];
    const Text& text = texts[place(i)];
    if (length <= Text::INLINE_BYTES) {
      std::memcpy(out + offsets[i], BytesOf(text).data() + sizeof(uint32_t), Text::INLINE_BYTES);
    } else {
      columns::CopyText({text.GetPointer(), length}, out + offsets[i]);
    }
  }
  return arrow::ArrayData::Make(
      type, rows, {present.empty() ? nullptr : columns::PackBits(present), ends, bytes});
}

Column CopyNumbers(duck::Vector& vector, int64_t rows, const ArrowType& type) {
  vector.Flatten(rows);
  const void* validity = duck::FlatVector::Validity(vector).GetData();
  return arrow::ArrayData::Make(
      type, rows,
      {validity != nullptr ? CopyBytes(validity, CeilDivide(rows, 8)) : nullptr,
       CopyBytes(vector.GetData(), rows * columns::StorageType(*type).byte_width())});
}

Batch CopyFlatChunk(duck::DataChunk& chunk, const arrow::Schema& schema) {
  Batch batch{.rows = static_cast<int64_t>(chunk.size())};
  batch.columns.reserve(chunk.ColumnCount());
  for (const auto& field : schema.fields()) {
    const auto copy = field->type()->id() == arrow::Type::STRING ? CopyTexts : CopyNumbers;
    batch.columns.push_back(copy(chunk.data[batch.columns.size()], batch.rows, field->type()));
  }
  return batch;
}

// Returns the children that Arrow's type for a DuckDB type has. A map is a list of structs.
Types ChildTypesOf(const duck::LogicalType& type) {
  if (type.InternalType() == duck::PhysicalType::LIST) return {duck::ListType::GetChildType(type)};
  if (type.id() == duck::LogicalTypeId::ARRAY) return {duck::ArrayType::GetChildType(type)};
  Types parts;
  if (type.id() != duck::LogicalTypeId::STRUCT) return parts;
  for (const auto& [name, child] : duck::StructType::GetChildTypes(type)) parts.push_back(child);
  return parts;
}

// DuckDB cannot export a variant, and exports a geometry in another layout than it declares. So
// they leave as the blobs that store them.
duck::LogicalType StorageTypeOf(const duck::LogicalType& type) {
  using duck::LogicalType, duck::LogicalTypeId;
  if (type.id() == LogicalTypeId::VARIANT) return ToDuckDb(VariantStorage());
  if (type.id() == LogicalTypeId::GEOMETRY) return LogicalType::BLOB;
  Types parts = ChildTypesOf(type);
  std::ranges::transform(parts, parts.begin(), StorageTypeOf);
  if (parts == ChildTypesOf(type)) return type;
  if (type.id() == LogicalTypeId::LIST) return LogicalType::LIST(parts[0]);
  if (type.id() == LogicalTypeId::MAP) return LogicalType::MAP(parts[0]);
  if (type.id() == LogicalTypeId::ARRAY)
    return LogicalType::ARRAY(parts[0], duck::ArrayType::GetSize(type));
  auto fields = duck::StructType::GetChildTypes(type);
  for (size_t i = 0; i < parts.size(); ++i) fields[i].second = parts[i];
  return LogicalType::STRUCT(fields);
}

// `out` has the type that StorageTypeOf gives.
void ToStorage(duck::Vector& in, duck::idx_t count, duck::Vector& out) {
  const duck::LogicalType& type = in.GetType();
  if (type == out.GetType()) return out.Reference(in);
  if (type.id() == duck::LogicalTypeId::VARIANT) return ExportVariants(in, count, out);
  in.Flatten(count);
  if (type.id() == duck::LogicalTypeId::GEOMETRY) return out.Reinterpret(in);
  duck::FlatVector::SetValidity(out, duck::FlatVector::Validity(in));
  if (type.id() == duck::LogicalTypeId::STRUCT) {
    for (size_t i = 0; const auto& field : duck::StructVector::GetEntries(in))
      ToStorage(*field, count, *duck::StructVector::GetEntries(out)[i++]);
  } else if (type.id() == duck::LogicalTypeId::ARRAY) {
    ToStorage(duck::ArrayVector::GetEntry(in), count * duck::ArrayType::GetSize(type),
              duck::ArrayVector::GetEntry(out));
  } else {
    const duck::idx_t items = duck::ListVector::GetListSize(in);
    std::copy_n(duck::ListVector::GetData(in), count, duck::ListVector::GetData(out));
    duck::ListVector::Reserve(out, items);
    duck::ListVector::SetListSize(out, items);
    ToStorage(duck::ListVector::GetEntry(in), items, duck::ListVector::GetEntry(out));
  }
}

// Gives the storage of encoded types its meaning back. Also, DuckDB declares nested booleans as
// bytes, but exports them as bits.
std::shared_ptr<arrow::Field> Mended(const std::shared_ptr<arrow::Field>& field,
                                     const duck::LogicalType& given) {
  if (given.id() == duck::LogicalTypeId::VARIANT)
    return field->WithType(columns::ExtensionFor(Primitive(TypeId::kVariant), field->type()));
  if (given.id() == duck::LogicalTypeId::GEOMETRY)
    return field->WithType(columns::ExtensionFor(SpatialTypeOf(given), field->type()));
  const arrow::DataType& type = *field->type();
  arrow::FieldVector children;
  for (const duck::LogicalType& part : ChildTypesOf(given)) {
    const auto& child = type.field(static_cast<int>(children.size()));
    const bool is_bool8 = child->type()->Equals(arrow::extension::bool8());
    children.push_back(is_bool8 ? child->WithType(arrow::boolean()) : Mended(child, part));
  }
  switch (type.id()) {
    case arrow::Type::STRUCT:
      return field->WithType(arrow::struct_(children));
    case arrow::Type::LIST:
      return field->WithType(arrow::list(children[0]));
    case arrow::Type::LARGE_LIST:
      return field->WithType(arrow::large_list(children[0]));
    case arrow::Type::MAP:
      return field->WithType(std::make_shared<arrow::MapType>(children[0]));
    case arrow::Type::FIXED_SIZE_LIST:
      return field->WithType(arrow::fixed_size_list(
          children[0], static_cast<const arrow::FixedSizeListType&>(type).list_size()));
    default:
      return field;
  }
}

// Converts a single column, so that an error can name it.
std::shared_ptr<arrow::Field> FieldOf(const duck::LogicalType& type, const std::string& name,
                                      duck::ClientProperties& properties) {
  try {
    ArrowSchema one{};
    duck::ArrowConverter::ToArrowSchema(&one, {StorageTypeOf(type)}, {name}, properties);
    return Mended(Unwrap(arrow::ImportSchema(&one))->field(0), type);
  } catch (const duck::Exception& error) {
    Fail(kInvalid,
         "column '{}' has a type that cannot leave DuckDB ({}); cast it, for example to VARCHAR",
         name, ToQueryError(error).what());
  }
}

}  // namespace

ChunkExporter::ChunkExporter(duck::ClientContext& context, Types types, const Strings& names,
                             bool is_for_display)
    : context_(context), properties_(context.GetClientProperties()), types_(std::move(types)) {
  // This keeps decimals as the 32- or 64-bit integers that they are on both sides.
  properties_.arrow_output_version = duck::ArrowFormatVersion::V1_5;
  arrow::FieldVector fields;
  for (duck::LogicalType& type : types_) {
    const std::string& name = names.at(fields.size());
    auto field = FieldOf(type, name, properties_);
    if (is_for_display && !columns::TypeFor(field->type())) {
      type = duck::LogicalType::VARCHAR;
      field = FieldOf(type, name, properties_);
    }
    fields.push_back(std::move(field));
    type = StorageTypeOf(type);
  }
  schema_ = arrow::schema(fields);
  is_flat_ = std::ranges::all_of(fields, IsFlat);
}

Batch ChunkExporter::Export(duck::DataChunk& given) const {
  duck::DataChunk chunk;
  chunk.SetCardinality(given);
  for (duck::Vector& vector : given.data) {
    const duck::LogicalType& type = types_[chunk.data.size()];
    if (vector.GetType() == type) {
      chunk.data.emplace_back(vector);
    } else if (StorageTypeOf(vector.GetType()) == type) {
      ToStorage(vector, given.size(), chunk.data.emplace_back(type));
    } else {
      duck::VectorOperations::Cast(context_, vector, chunk.data.emplace_back(type), given.size());
    }
  }
  if (is_flat_) return CopyFlatChunk(chunk, *schema_);
  chunk.Flatten();
  ArrowArray array{};
  duck::ArrowConverter::ToArrowArray(
      chunk, &array, properties_,
      duck::ArrowTypeExtensionData::GetExtensionTypes(context_, types_));
  return columns::FromRecordBatch(*Unwrap(arrow::ImportRecordBatch(&array, schema_)));
}

Type SpatialTypeOf(const duck::LogicalType& type) {
  if (!duck::GeoType::HasCRS(type)) return {.id = TypeId::kGeometry};
  const std::string& crs = duck::GeoType::GetCRS(type).GetDefinition();
  const Strings parts = Split(crs, ':');
  const auto edges =
      parts.size() > 2 && parts[0] == "geography" ? ParseEdges(parts[1]) : std::nullopt;
  if (!edges) return {.id = TypeId::kGeometry, .name = CrsFrom(crs)};
  return {.id = TypeId::kGeography,
          .edges = *edges,
          .name = Join({parts.begin() + 2, parts.end()}, ":")};
}

Field ToField(duck::ClientContext& context, const std::string& name, const duck::LogicalType& type,
              int format_version) {
  return columns::FromArrowSchema(*ChunkExporter(context, {type}, {name}, false).schema(),
                                  format_version)[0];
}

Value ToValue(duck::ClientContext& context, const duck::Value& value, const Field& field) {
  const ChunkExporter exporter(context, {value.type()}, {field.name}, false);
  duck::DataChunk chunk;
  chunk.Initialize(context, {value.type()});
  chunk.SetCardinality(1);
  chunk.SetValue(0, 0, value);
  const Field zoneless{
      .name = field.name,
      .type = ReplaceType(field.type, TypeId::kTimestampTzNs, TypeId::kTimestampNs)};
  const Batch batch =
      columns::MakeExactConformer(*exporter.schema(), {zoneless})(exporter.Export(chunk));
  return columns::ValueAt(*batch.columns[0], 0);
}

}  // namespace calve::sql
