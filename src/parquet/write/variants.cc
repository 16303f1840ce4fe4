#include "parquet/write/variants.h"

#include <algorithm>
#include <map>

#include "columns/column.h"
#include "columns/variant/shredding.h"

namespace calve::parquet {
namespace {

using ColumnsById = std::map<int, std::vector<Column>>;

// Calls `replace` only for variants.
void ReplaceVariants(const Fields& fields, Batch& batch, const columns::Replacer& replace) {
  for (size_t i = 0; i < batch.columns.size(); ++i) {
    batch.columns[i] = columns::ReplaceEncoded(
        batch.columns[i], fields[i], [&](const Column& column, const Field& field) {
          return field.type.id == TypeId::kVariant ? replace(column, field) : column;
        });
  }
}

void ChooseColumns(Fields& fields, ColumnsById& variants, int64_t sample_rows) {
  for (Field& field : fields) {
    ChooseColumns(field.type.fields, variants, sample_rows);
    if (field.type.id == TypeId::kVariant)
      field.type.fields = columns::ChooseShredding(variants[field.id], sample_rows).fields;
  }
}

}  // namespace

bool HasVariants(const FileLayout& layout) {
  return std::ranges::any_of(layout.leaves,
                             [](const Leaf& leaf) { return leaf.variant_depth > 0; });
}

std::unique_ptr<FileLayout> ShreddedLayout(const FileLayout& layout,
                                           std::span<const Batch> first_rows) {
  ColumnsById variants;
  for (Batch batch : first_rows) {
    ReplaceVariants(layout.fields, batch, [&](const Column& column, const Field& field) {
      return variants[field.id].emplace_back(column);
    });
  }
  auto shredded = std::make_unique<FileLayout>(layout);
  ChooseColumns(shredded->fields, variants, layout.variant_sample_rows);
  shredded->leaves = LeavesOf(shredded->fields);
  shredded->limits.clear();
  for (size_t own = 0; const Leaf& leaf : shredded->leaves) {
    own += layout.leaves[own].id != leaf.id ? 1 : 0;
    shredded->limits.push_back(layout.limits[own]);
  }
  return shredded;
}

void ShredVariants(const FileLayout& shredded, Batch& batch) {
  ReplaceVariants(shredded.fields, batch, [](const Column& column, const Field& field) {
    return columns::Shred(*column, StructOf(field.type.fields));
  });
}

}  // namespace calve::parquet
