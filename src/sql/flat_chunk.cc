#include "sql/flat_chunk.h"

#include <arrow/extension/bool8.h>

#include <algorithm>

#include "base/arithmetic.h"
#include "data/column.h"
#include "data/short_copy.h"

namespace calve::duck {
namespace {

// duckdb_string_t: short text follows its length, and longer text lies elsewhere.
struct Text {
  static constexpr size_t kMostInline = 12;

  uint32_t length;
  char start[4];
  const char* elsewhere;
};

bool IsFlatType(const arrow::DataType& type) {
  if (arrow::is_decimal(type.id())) {
    const int digits = static_cast<const arrow::DecimalType&>(type).precision();
    const int stored_bytes = digits <= 4 ? 2 : digits <= 9 ? 4 : digits <= 18 ? 8 : 16;
    return stored_bytes == type.byte_width();
  }
  if (type.id() == arrow::Type::EXTENSION) return type.Equals(arrow::extension::bool8());
  return arrow::is_numeric(type.id()) || type.id() == arrow::Type::STRING ||
         type.id() == arrow::Type::DATE32 || type.id() == arrow::Type::TIMESTAMP;
}

BufferPtr Copy(const void* data, int64_t bytes) {
  BufferPtr buffer = Allocate(bytes);
  std::memcpy(buffer->mutable_data(), data, bytes);
  return buffer;
}

void CopyTexts(const Text* texts, const uint8_t* validity, int64_t rows,
               arrow::BufferVector& buffers) {
  buffers.push_back(Allocate((rows + 1) * 4));
  auto* offsets = buffers.back()->mutable_data_as<int32_t>();
  int64_t size = offsets[0] = 0;
  for (int64_t i = 0; i < rows; ++i) {
    size += validity == nullptr || GetBit(validity, i) ? texts[i].length : 0;
    offsets[i + 1] = static_cast<int32_t>(size);
  }
  if (size > INT32_MAX) Fail(kInvalid, "a few rows hold more than 2 GiB in one column");
  buffers.push_back(Allocate(size + Text::kMostInline));
  char* out = buffers.back()->mutable_data_as<char>();
  for (int64_t i = 0; i < rows; ++i) {
    const size_t length = offsets[i + 1] - offsets[i];
    if (length <= Text::kMostInline) {
      std::memcpy(out + offsets[i], BytesOf(texts[i]).data() + sizeof(uint32_t), Text::kMostInline);
    } else {
      CopyText({texts[i].elsewhere, length}, out + offsets[i]);
    }
  }
}

}  // namespace

bool IsFlat(const arrow::Schema& schema) {
  return std::ranges::all_of(schema.fields(),
                             [](const auto& field) { return IsFlatType(*field->type()); });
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
      buffers.push_back(Copy(values, batch.rows * StorageType(*field->type()).byte_width()));
    }
    batch.columns.push_back(arrow::ArrayData::Make(field->type(), batch.rows, std::move(buffers)));
  }
  return batch;
}

}  // namespace calve::duck
