#include "columns/typed_rows.h"

#include <arrow/array/data.h>
#include <arrow/type.h>

#include "columns/arrow_types.h"
#include "columns/typing/conform.h"
#include "format/metadata.h"

namespace calve::columns {
namespace {

Fields WithIds(Fields columns) {
  int last_id = 0;
  AssignIds(columns, last_id);
  return columns;
}

Fields FieldsOf(RowsBuilder::NamedTypes columns) {
  Fields fields;
  for (const auto& [name, type] : columns)
    fields.push_back({.name = name, .type = Primitive(type)});
  return fields;
}

void AddTo(ColumnBuilder& builder, const Cell& cell, int64_t& text_bytes) {
  if (const auto* text = std::get_if<std::string>(&cell.value)) text_bytes += std::ssize(*text);
  if (!cell.parts) return IsNull(cell.value) ? builder.AddNull() : builder.Add(cell.value);
  std::vector<ColumnBuilder>& children = builder.children();
  for (size_t i = 0; i < cell.parts->size(); ++i)
    AddTo(children[i % children.size()], (*cell.parts)[i], text_bytes);
  builder.EndNested();
}

}  // namespace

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
  columns = WithIds(std::move(columns));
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

RowsBuilder::RowsBuilder(Fields columns)
    : columns_(WithIds(std::move(columns))), builder_({.type = StructOf(columns_)}) {}

RowsBuilder::RowsBuilder(NamedTypes columns) : RowsBuilder(FieldsOf(columns)) {}

void RowsBuilder::Add(Cells row) {
  row.resize(columns_.size());
  AddTo(builder_, Cell(std::move(row)), text_bytes_);
  // Arrow's offsets have 32 bits, so a batch must stay small.
  if (builder_.size() == 1024 || text_bytes_ > 256 * kMiB) EndBatch();
}

void RowsBuilder::EndBatch() {
  const Column all = builder_.Finish();
  batches_.push_back({.rows = all->length, .columns = all->child_data});
  text_bytes_ = 0;
}

TypedRows RowsBuilder::Finish() {
  if (builder_.size() > 0) EndBatch();
  return {.columns = columns_, .next = StreamOf(std::exchange(batches_, {}))};
}

}  // namespace calve::columns
