#include "sql/export_columns.h"

#include <arrow/type.h>

#include <map>

#include "base/fail.h"
#include "columns/arrow_types.h"
#include "columns/encoded_types.h"
#include "columns/typing/conform.h"

namespace calve::sql {

RowStream Renamed(RowStream rows, const Strings& names) {
  arrow::FieldVector fields = rows.schema->fields();
  if (names.size() > fields.size())
    Fail(kInvalid, "there are {} names for the query's {} columns", names.size(), fields.size());
  for (size_t i = 0; i < names.size(); ++i) fields[i] = fields[i]->WithName(names[i]);
  return {arrow::schema(fields), std::move(rows.next)};
}

RowStream Retyped(RowStream rows, const Strings& variants, bool keeps_shapes) {
  arrow::FieldVector fields = rows.schema->fields();
  Fields names;
  std::map<int, TypeId> types;
  for (const auto& field : fields) {
    const int position =
        names.emplace_back(Field{.id = static_cast<int>(names.size()), .name = field->name()}).id;
    const std::optional<Type> encoded = columns::EncodedTypeOf(*field);
    if (!keeps_shapes && encoded && encoded->IsSpatial()) types[position] = TypeId::kBinary;
  }
  for (const std::string& name : variants)
    types[ResolveColumn(names, Trim(name), false).id] = TypeId::kVariant;
  if (types.empty()) return rows;
  std::map<int, columns::Conformer> conformers;
  for (const auto& [position, type] : types) {
    const Field column{.name = names[position].name, .type = Primitive(type)};
    conformers[position] = columns::MakeExactConformer(arrow::Schema({fields[position]}), {column});
    fields[position] = arrow::field(column.name, columns::ToArrow(column.type));
  }
  return {arrow::schema(fields), [next = std::move(rows.next), conformers] {
            std::optional<Batch> batch = next();
            for (const auto& [i, conform] : conformers) {
              if (batch) batch->columns[i] = conform({batch->rows, {batch->columns[i]}}).columns[0];
            }
            return batch;
          }};
}

}  // namespace calve::sql
