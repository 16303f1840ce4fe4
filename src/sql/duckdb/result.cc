#include "sql/duckdb/result.h"

#include <arrow/c/bridge.h>
#include <arrow/extension/bool8.h>
#include <arrow/record_batch.h>

#include <algorithm>

#include "base/arithmetic.h"
#include "base/arrow_status.h"
#include "columns/column.h"

namespace calve::sql::duck {
namespace {

// The layout of duckdb_string_t. Short text follows its length inline; longer text has a pointer.
struct Text {
  static constexpr size_t kMostInline = 12;

  uint32_t length;
  char prefix[4];
  const char* pointer;
};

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
    size += validity == nullptr || columns::GetBit(validity, i) ? texts[i].length : 0;
    offsets[i + 1] = static_cast<int32_t>(size);
  }
  if (size > INT32_MAX) Fail(kInvalid, "a few rows hold more than 2 GiB in one column");
  buffers.push_back(columns::Allocate(size + Text::kMostInline));
  char* out = buffers.back()->mutable_data_as<char>();
  for (int64_t i = 0; i < rows; ++i) {
    const size_t length = offsets[i + 1] - offsets[i];
    if (length <= Text::kMostInline) {
      std::memcpy(out + offsets[i], BytesOf(texts[i]).data() + sizeof(uint32_t), Text::kMostInline);
    } else {
      columns::CopyText({texts[i].pointer, length}, out + offsets[i]);
    }
  }
}

Batch CopyFlatChunk(Handle chunk, const arrow::Schema& schema) {
  Batch batch{.rows = static_cast<int64_t>(api().data_chunk_get_size(chunk))};
  for (const auto& field : schema.fields()) {
    Handle vector = api().data_chunk_get_vector(chunk, batch.columns.size());
    const void* values = api().vector_get_data(vector);
    const auto* validity = static_cast<const uint8_t*>(api().vector_get_validity(vector));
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

}  // namespace

ArrowResult::ArrowResult(DuckDb& database, const std::string& statement) : database_(database) {
  Owned<&Api::destroy_extracted> parts;
  // DuckDB expands some statements, such as PIVOT, into several.
  const Index count =
      api().extract_statements(database.connection(), statement.c_str(), parts.out());
  if (count == 0) database.Throw(api().extract_statements_error(parts.get()));
  for (Index i = 0; i < count; ++i) {
    Owned<&Api::destroy_prepare> prepared;
    if (api().prepare_extracted_statement(database.connection(), parts.get(), i, prepared.out()) !=
        kSuccess)
      database.Throw(api().prepare_error(prepared.get()));
    api().destroy_result(&result_.value);
    if (api().execute_prepared_streaming(prepared.get(), &result_.value) != kSuccess)
      database.Throw(api().result_error(&result_.value));
  }
  *options_.out() = api().result_get_arrow_options(&result_.value);
  schema_ = ReadSchema();
  is_flat_ = std::ranges::all_of(schema_->fields(), IsFlat);
}

std::optional<Batch> ArrowResult::Next() {
  if (schema_->num_fields() == 0) return std::nullopt;
  const Chunk chunk(api().fetch_chunk(result_.value));
  // fetch_chunk returns null both at the end and after a failure.
  if (const char* error = api().result_error(&result_.value)) database_.Throw(error);
  if (chunk.get() == nullptr) return std::nullopt;
  if (is_flat_) return CopyFlatChunk(chunk.get(), *schema_);
  ArrowArray array{};
  CheckConversion(api().data_chunk_to_arrow(options_.get(), chunk.get(), &array));
  return columns::FromRecordBatch(*Unwrap(arrow::ImportRecordBatch(&array, schema_)));
}

// Converts each column separately, so that an error can name the column.
ArrowSchemaPtr ArrowResult::ReadSchema() {
  const bool is_query = api().result_return_type(result_.value) == kQueryResult;
  arrow::FieldVector fields;
  for (Index i = 0; is_query && i < api().column_count(&result_.value); ++i) {
    LogicalType type(api().column_logical_type(&result_.value, i));
    const char* name = api().column_name(&result_.value, i);
    try {
      ArrowSchema one{};
      CheckConversion(api().to_arrow_schema(options_.get(), type.out(), &name, 1, &one));
      const auto field = Unwrap(arrow::ImportSchema(&one))->field(0);
      // The geometries that DuckDB exports do not match the schema that it declares for them.
      if (field->ToString(true).find("geoarrow") != std::string::npos) Fail(kInvalid, "geometry");
      fields.push_back(database_.packs_nested_booleans() ? WithPackedBooleans(field) : field);
    } catch (const Error& error) {
      Fail(kInvalid,
           "column '{}' has a type that cannot leave DuckDB ({}); cast it, for example to VARCHAR",
           name, QueryError::From(error.what()).what());
    }
  }
  return arrow::schema(fields);
}

}  // namespace calve::sql::duck
