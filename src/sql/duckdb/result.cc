#include "sql/duckdb/result.h"

#include <arrow/c/bridge.h>
#include <arrow/extension/bool8.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <duckdb/common/arrow/arrow_converter.hpp>
#include <duckdb/common/vector_operations/vector_operations.hpp>
#include <duckdb/function/table/arrow/arrow_duck_schema.hpp>

#include "base/arithmetic.h"
#include "base/arrow_status.h"
#include "columns/arrow_types.h"
#include "columns/column.h"
#include "columns/typing/conform.h"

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

columns::BufferPtr Copy(const void* data, int64_t bytes) {
  columns::BufferPtr buffer = columns::Allocate(bytes);
  std::memcpy(buffer->mutable_data(), data, bytes);
  return buffer;
}

void CopyTexts(const Text* texts, const uint8_t* validity, int64_t rows,
               arrow::BufferVector& buffers) {
  buffers.push_back(columns::Allocate((rows + 1) * 4));
  auto* offsets = buffers.back()->mutable_data_as<int32_t>();
  int64_t size = offsets[0] = 0;
  for (int64_t i = 0; i < rows; ++i) {
    size += validity == nullptr || columns::GetBit(validity, i) ? texts[i].GetSize() : 0;
    offsets[i + 1] = static_cast<int32_t>(size);
  }
  if (size > INT32_MAX) Fail(kInvalid, "a few rows hold more than 2 GiB in one column");
  buffers.push_back(columns::Allocate(size + Text::INLINE_BYTES));
  char* out = buffers.back()->mutable_data_as<char>();
  for (int64_t i = 0; i < rows; ++i) {
    const size_t length = offsets[i + 1] - offsets[i];
    if (length <= Text::INLINE_BYTES) {
      std::memcpy(out + offsets[i], BytesOf(texts[i]).data() + sizeof(uint32_t),
                  Text::INLINE_BYTES);
    } else {
      columns::CopyText({texts[i].GetPointer(), length}, out + offsets[i]);
    }
  }
}

Batch CopyFlatChunk(duck::DataChunk& chunk, const arrow::Schema& schema) {
  Batch batch{.rows = static_cast<int64_t>(chunk.size())};
  for (const auto& field : schema.fields()) {
    duck::Vector& vector = chunk.data[batch.columns.size()];
    const void* values = vector.GetData();
    const auto* validity =
        reinterpret_cast<const uint8_t*>(duck::FlatVector::Validity(vector).GetData());
    arrow::BufferVector buffers = {validity != nullptr ? Copy(validity, CeilDivide(batch.rows, 8))
                                                       : nullptr};
    if (field->type()->id() == arrow::Type::STRING) {
      CopyTexts(static_cast<const Text*>(values), validity, batch.rows, buffers);
    } else {
      buffers.push_back(
          Copy(values, batch.rows * columns::StorageType(*field->type()).byte_width()));
    }
    batch.columns.push_back(arrow::ArrayData::Make(field->type(), batch.rows, std::move(buffers)));
  }
  return batch;
}

// DuckDB declares nested booleans as bytes, but exports them as bits.
std::shared_ptr<arrow::Field> WithPackedBooleans(const std::shared_ptr<arrow::Field>& field) {
  const arrow::DataType& type = *field->type();
  arrow::FieldVector children;
  for (const auto& child : type.fields()) {
    const bool is_bool8 = child->type()->Equals(arrow::extension::bool8());
    children.push_back(is_bool8 ? child->WithType(arrow::boolean()) : WithPackedBooleans(child));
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
  std::string cause = "geometry";
  try {
    ArrowSchema one{};
    duck::ArrowConverter::ToArrowSchema(&one, {type}, {name}, properties);
    const auto field = Unwrap(arrow::ImportSchema(&one))->field(0);
    // The geometries that DuckDB exports do not match the schema that it declares for them.
    if (!Contains(field->ToString(true), "geoarrow")) return WithPackedBooleans(field);
  } catch (const duck::Exception& error) {
    cause = ToQueryError(error).what();
  }
  Fail(kInvalid,
       "column '{}' has a type that cannot leave DuckDB ({}); cast it, for example to VARCHAR",
       name, cause);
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
    } else {
      duck::VectorOperations::Cast(context_, vector, chunk.data.emplace_back(type), given.size());
    }
  }
  chunk.Flatten();
  if (is_flat_) return CopyFlatChunk(chunk, *schema_);
  ArrowArray array{};
  duck::ArrowConverter::ToArrowArray(
      chunk, &array, properties_,
      duck::ArrowTypeExtensionData::GetExtensionTypes(context_, types_));
  return columns::FromRecordBatch(*Unwrap(arrow::ImportRecordBatch(&array, schema_)));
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
