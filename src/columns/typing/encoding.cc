#include "columns/typing/encoding.h"

#include "columns/arrow_types.h"
#include "columns/column_builder.h"
#include "columns/typing/typing.h"
#include "columns/variant/shredding.h"
#include "columns/variant/variants.h"
#include "format/geo/crs.h"

namespace calve::columns {
namespace {

using enum TypeId;

Column ToVariants(const arrow::ArrayData& column, const Type& type) {
  ColumnBuilder out({.type = Primitive(kVariant)});
  VariantBuilder variant;
  for (int64_t row = 0; row < column.length; ++row) {
    if (!IsValid(column, row)) {
      out.AddNull();
      continue;
    }
    variant.Clear();
    if (type.id != kString) AddToVariant(column, row, type, variant);
    const bool is_read = type.id != kString || AddJson(ByteStrings(column)[row], variant);
    if (const auto& key = variant.repeated_key()) Fail(kInvalid, "it has the key '{}' twice", *key);
    if (!is_read) Fail(kInvalid, "{} is not JSON", Quote(Excerpt(ByteStrings(column)[row]), '\''));
    out.AddVariant(variant.metadata(), variant.value());
  }
  return out.Finish();
}

Column Validated(Column variants) {
  Variants values(*variants);
  for (int64_t row = 0; row < variants->length; ++row) {
    if (IsValid(*variants, row)) values[row].Validate();
  }
  return variants;
}

template <class Convert>
Column MapValues(const arrow::ArrayData& column, const Type& target, const Convert& convert) {
  ColumnBuilder out({.type = target});
  for (int64_t row = 0; row < column.length; ++row) {
    const Value value = ValueAt(column, row);
    IsNull(value) ? out.AddNull() : out.AddBytes(convert(std::get<std::string>(value)));
  }
  return out.Finish();
}

// A source that states no reference system fits any. A geometry fits a geography, since most
// libraries have no way to state edges.
bool IsSameSpace(const Type& source, const Type& target) {
  return (source.id == kGeometry || (source.id == target.id && source.edges == target.edges)) &&
         (source.name.empty() || IsSameCrs(source.name, target.name));
}

// pandas, DuckDB and others drop an extension that they do not know, and keep its storage.
bool IsBareVariant(const Type& type) {
  const auto has_bytes = [&](const char* name) {
    const auto field = std::ranges::find(type.fields, name, &Field::name);
    return field != type.fields.end() && field->type.id == kBinary;
  };
  return type.id == kStruct && type.fields.size() == 2 && has_bytes(kMetadataField) &&
         has_bytes(kValueField);
}

// Returns nullptr if the types do not go together.
ColumnConverter Choose(const Type& storage, const std::optional<Type>& encoded, const Type& target,
                       bool coerces) {
  const bool is_variant = encoded && encoded->id == kVariant;
  const bool has_shapes = !is_variant && (storage.id == kBinary || storage.id == kString);
  const auto parse = storage.id == kString ? ParseGeometry : ParseWkb;
  if ((is_variant || IsBareVariant(storage)) && target.id == kVariant)
    return [=](const Column& column) { return Validated(Unshred(column, storage)); };
  if (is_variant && target.id == kString && coerces) {
    return [=](const Column& column) {
      return MapValues(*Unshred(column, storage), target, [](const std::string& bytes) {
        return JoinedVariant(bytes).value.ToJson();
      });
    };
  }
  if (!encoded && target.id == kVariant)
    return [=](const Column& column) { return ToVariants(*column, storage); };
  if (has_shapes && target.IsSpatial() && (!encoded || IsSameSpace(*encoded, target))) {
    return [=](const Column& column) {
      return MapValues(*column, target,
                       [&](const std::string& bytes) { return WkbFor(parse(bytes), target); });
    };
  }
  if (has_shapes && storage == target) return std::identity();
  if (!has_shapes || target.id != kString || !coerces) return nullptr;
  return [=](const Column& column) {
    return MapValues(*column, target,
                     [&](const std::string& bytes) { return ToWkt(parse(bytes)); });
  };
}

}  // namespace

ColumnConverter PlanEncoding(const Type& storage, const std::optional<Type>& encoded,
                             const Type& target, const std::string& path, bool coerces) {
  Type given = encoded.value_or(storage);
  if (given.IsSpatial()) given.name = CrsFrom(given.name);
  return [=, convert = Choose(storage, encoded, target, coerces)](const Column& column) {
    if (column->GetNullCount() == column->length)
      return ColumnOfNulls(ToArrow(target), column->length);
    if (!convert) {
      throw ConversionError(Format("column '{}' is {} in the table but {} in the new rows", path,
                                   ToString(target), Excerpt(ToString(given))),
                            "");
    }
    try {
      return convert(column);
    } catch (const Error& error) {
      throw ConversionError(Format("column '{}' is {}, which cannot hold a value: {}", path,
                                   ToString(target), error.what()),
                            "");
    }
  };
}

}  // namespace calve::columns
