#include "parquet/read/variant_layout.h"

#include <span>

#include "columns/variant/shredding.h"
#include "format/variant/variant.h"

namespace calve::parquet {
namespace {

using columns::kMetadataField, columns::kTypedField, columns::kValueField;

Field Whole(const Footer& footer, const StoredField& stored) {
  Field field{.id = -1, .name = stored.name};
  if (stored.nesting) {
    field.type.id = *stored.nesting;
    for (const StoredField& child : stored.children)
      field.type.fields.push_back(Whole(footer, child));
    return field;
  }
  const StoredColumn& column = footer.column(stored.column);
  field.type = footer.TypeOf(stored.column);
  if (column.is_unsigned || !field.type.IsScalar()) {
    Fail(kCorrupt, "a variant is shredded as {}, which the spec does not allow",
         column.is_unsigned ? "an unsigned integer" : ToString(field.type));
  }
  if (field.type.id == TypeId::kInt) field.type.length = column.bits / 8;
  return field;
}

const StoredField* NodeBelow(const StoredField& node, const std::string& key) {
  const StoredField* typed = node.Child(kTypedField);
  return typed != nullptr ? typed->Child(key) : nullptr;
}

Field Around(const std::string& name, Field child) {
  return {.id = -1, .name = name, .type = StructOf({std::move(child)})};
}

// Adds the keys that are shredded to `found`.
Field Along(const Footer& footer, const StoredField& node, std::span<const std::string> keys,
            bool typed, Strings& found) {
  if (const StoredField* below = keys.empty() ? nullptr : NodeBelow(node, keys[0])) {
    found.push_back(keys[0]);
    return Around(node.name,
                  Around(kTypedField, Along(footer, *below, keys.subspan(1), typed, found)));
  }
  Field field{.id = -1, .name = node.name};
  // A key that is not shredded can only be in `value`.
  const bool needs_typed = (typed && keys.empty()) || node.Child(kValueField) == nullptr;
  for (const StoredField& child : node.children) {
    if (child.name == kValueField || (child.name == kTypedField && needs_typed))
      field.type.fields.push_back(Whole(footer, child));
  }
  return field;
}

}  // namespace

VariantColumns ColumnsAlong(const Footer& footer, const StoredField& variant, const Strings& keys,
                            bool typed) {
  const StoredField* metadata = variant.Child(kMetadataField);
  if (metadata == nullptr) Fail(kCorrupt, "the variant '{}' has no metadata", variant.name);
  VariantColumns columns;
  columns.type = Along(footer, variant, keys, typed, columns.node).type;
  columns.type.fields.insert(columns.type.fields.begin(), Whole(footer, *metadata));
  columns.further.assign(keys.begin() + std::ssize(columns.node), keys.end());
  return columns;
}

std::optional<TypedLeaf> FindTypedLeaf(const Footer& footer, int row_group,
                                       const StoredField& variant, const Strings& keys) {
  const StoredField* node = &variant;
  for (const std::string& key : keys) node = node != nullptr ? NodeBelow(*node, key) : nullptr;
  const StoredField* typed = node != nullptr ? node->Child(kTypedField) : nullptr;
  if (typed == nullptr || typed->nesting) return std::nullopt;
  const StoredField* value = node->Child(kValueField);
  const StoredBounds others = value != nullptr ? footer.ChunkBounds(row_group, value->column)
                                               : StoredBounds{.only_nulls = true};
  const Type type = Whole(footer, *typed).type;
  return TypedLeaf{.field = typed,
                   .type = type.IsInteger() ? Primitive(TypeId::kLong) : type,
                   .is_complete = others.only_nulls || others.upper == kVariantNull};
}

}  // namespace calve::parquet
