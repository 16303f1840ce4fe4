#include "columns/text.h"

#include "columns/column.h"

namespace calve::columns {

std::string JsonAt(const arrow::ArrayData& column, int64_t row, const Type& type) {
  if (!IsValid(column, row)) return "null";
  if (!type.IsNested()) return ToJsonText(ValueAt(column, row), type);
  Strings parts;
  if (type.id == TypeId::kStruct) {
    for (const Field& field : type.fields) {
      parts.push_back(QuoteJson(field.name) + ":" +
                      JsonAt(*column.child_data[parts.size()], column.offset + row, field.type));
    }
    return "{" + Join(parts, ",") + "}";
  }
  const arrow::ArrayData& items = *column.child_data[0];
  const auto* offsets = column.GetValues<int32_t>(1);
  if (type.id == TypeId::kList) {
    for (int64_t i = offsets[row]; i < offsets[row + 1]; ++i)
      parts.push_back(JsonAt(items, i, type.fields[0].type));
    return "[" + Join(parts, ",") + "]";
  }
  for (int64_t i = items.offset + offsets[row]; i < items.offset + offsets[row + 1]; ++i) {
    parts.push_back(QuoteJson(TextAt(*items.child_data[0], i, type.fields[0].type)) + ":" +
                    JsonAt(*items.child_data[1], i, type.fields[1].type));
  }
  return "{" + Join(parts, ",") + "}";
}

std::string TextAt(const arrow::ArrayData& column, int64_t row, const Type& type) {
  return type.IsNested() ? JsonAt(column, row, type) : ToText(ValueAt(column, row), type);
}

}  // namespace calve::columns
