#include "columns/variant/variants.h"

#include "columns/column_builder.h"

namespace calve::columns {
namespace {

using enum TypeId;

// The copy gets keys of its own.
void AddCopy(const Variant& variant, VariantBuilder& out) {
  if (!variant.IsNested()) return out.AddEncoded(variant.bytes());
  const bool is_object = variant.kind() == Variant::kObject;
  out.Begin();
  variant.ForEach([&](uint32_t id, const Variant& child) {
    is_object ? out.Key(variant.keys()[id]) : out.Item();
    AddCopy(child, out);
  });
  is_object ? out.EndObject() : out.EndArray();
}

void AddAs(const Variant& variant, const Type& type, ColumnBuilder& out) {
  if (type.id == kVariant) return out.AddVariant(variant.keys().bytes(), variant.bytes());
  if (type.id == kBoolean) return out.AddNumber(variant.kind() == Variant::kTrue);
  if (type.id == kString) variant.Validate();
  if (variant.type_id() != kLong) return out.AddBytes(variant.payload());
  const auto number = static_cast<int64_t>(variant.integer());
  type.id == kDouble ? out.AddNumber(static_cast<double>(number)) : out.AddNumber(number);
}

}  // namespace

void AddToVariant(const arrow::ArrayData& column, int64_t row, const Type& type,
                  VariantBuilder& out) {
  if (!IsValid(column, row)) return out.AddNull();
  if (type.id == kVariant) return AddCopy(Variants(column)[row], out);
  if (type.IsSpatial()) return out.AddString(ToText(ValueAt(column, row), type));
  if (!type.IsNested()) return out.Add(ValueAt(column, row), type);
  out.Begin();
  if (type.id == kStruct) {
    for (size_t i = 0; i < type.fields.size(); ++i) {
      out.Key(type.fields[i].name);
      AddToVariant(*column.child_data[i], column.offset + row, type.fields[i].type, out);
    }
    return out.EndObject();
  }
  const arrow::ArrayData& items = *column.child_data[0];
  const Numbers<int32_t> offsets(column);
  for (int64_t i = offsets[row]; i < offsets[row + 1]; ++i) {
    if (type.id == kList) {
      out.Item();
      AddToVariant(items, i, type.fields[0].type, out);
    } else {
      if (type.fields[0].type.IsNested())
        Fail(kInvalid, "a variant's keys cannot be nested values");
      out.Key(ToText(ValueAt(*items.child_data[0], items.offset + i), type.fields[0].type));
      AddToVariant(*items.child_data[1], items.offset + i, type.fields[1].type, out);
    }
  }
  type.id == kList ? out.EndArray() : out.EndObject();
}

bool PathTakes(TypeId wanted, TypeId type) {
  return wanted == type || wanted == kVariant || (wanted == kDouble && type == kLong);
}

Column LongsToDoubles(const Column& longs) {
  const Numbers<int64_t> numbers(*longs);
  std::vector<double> doubles(longs->length);
  for (int64_t i = 0; i < longs->length; ++i) doubles[i] = static_cast<double>(numbers[i]);
  return arrow::ArrayData::Make(
      arrow::float64(), longs->length,
      {ValidityOf(*longs), arrow::Buffer::FromVector(std::move(doubles))});
}

Column Extract(const arrow::ArrayData& variants, const Field& part) {
  const VariantPath& path = part.path.value();
  ColumnBuilder out({.type = part.type});
  Variants rows(variants);
  for (int64_t row = 0; row < variants.length; ++row) {
    std::optional<Variant> found = IsValid(variants, row) ? std::optional(rows[row]) : std::nullopt;
    for (const std::string& key : path.keys) found = found ? found->Find(key) : std::nullopt;
    if (found && found->kind() != Variant::kNull && PathTakes(part.type.id, found->type_id()) &&
        !PathTakes(path.except, found->type_id()))
      AddAs(*found, part.type, out);
    else
      out.AddNull();
  }
  return out.Finish();
}

}  // namespace calve::columns
