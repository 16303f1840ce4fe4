#include "columns/typed_rows.h"

#include "columns/arrow_types.h"
#include "columns/column.h"
#include "columns/typing/conform.h"
#include "format/metadata.h"

namespace calve::columns {

std::optional<Type> TypeFor(const ArrowType& type) {
  try {
    return FromArrowSchema(arrow::Schema({arrow::field("column", type)}), kNewestFormatVersion)[0]
        .type;
  } catch (const Error&) {
    return std::nullopt;
  }
}

TypedRows WithTypes(RowStream rows) {
  Fields columns;
  for (const auto& field : rows.schema->fields()) {
    columns.push_back(FromArrowSchema(arrow::Schema({field}), kNewestFormatVersion)[0]);
    columns.back().name = field->name();
  }
  int last_id = 0;
  AssignIds(columns, last_id);
  std::vector<Conformer> conformers;
  for (int i = 0; i < std::ssize(columns); ++i)
    conformers.push_back(MakeExactConformer(arrow::Schema({rows.schema->field(i)}), {columns[i]}));
  return {.columns = columns, .next = [next = std::move(rows.next), conformers] {
            std::optional<Batch> batch = next();
            for (size_t i = 0; batch && i < conformers.size(); ++i)
              batch->columns[i] = conformers[i]({batch->rows, {batch->columns[i]}}).columns[0];
            return batch;
          }};
}

Fields ColumnsOf(std::initializer_list<std::pair<const char*, format::TypeId>> columns) {
  Fields fields;
  for (const auto& [name, type] : columns)
    fields.push_back(
        {.id = static_cast<int>(fields.size()) + 1, .name = name, .type = Primitive(type)});
  return fields;
}

TypedRows RowsOf(Fields columns, std::vector<Values> rows) {
  static constexpr size_t kBatchRows = 1024;
  auto next = [columns, rows = std::move(rows),
               first = size_t{0}]() mutable -> std::optional<Batch> {
    const auto some = std::span(rows).subspan(first, std::min(kBatchRows, rows.size() - first));
    if (some.empty()) return std::nullopt;
    first += some.size();
    Batch batch{.rows = std::ssize(some)};
    for (size_t c = 0; c < columns.size(); ++c) {
      std::vector<Column> cells;
      for (const Values& row : some) cells.push_back(ColumnOf(row[c], columns[c].type));
      batch.columns.push_back(Concatenate(cells));
    }
    return batch;
  };
  return {.columns = std::move(columns), .next = std::move(next)};
}

}  // namespace calve::columns
