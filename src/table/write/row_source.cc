#include "table/write/row_source.h"

#include <arrow/type.h>

#include <algorithm>

#include "base/threads/interrupt.h"
#include "columns/arrow_types.h"
#include "columns/typing/conform.h"
#include "columns/typing/conversion.h"
#include "table/define/merge_fields.h"

namespace calve::table {
namespace {

using enum TypeId;

void MarkNulls(const ArrowType& source, Type& type) {
  if (source->id() == arrow::Type::NA) type = Primitive(kUnknown);
  const arrow::FieldVector children = columns::ChildrenOf(*columns::PlainType(source));
  for (size_t i = 0; i < type.fields.size(); ++i)
    MarkNulls(children[i]->type(), type.fields[i].type);
}

// Whether values of this type may need an inferred field within the column to be wider.
bool MayWiden(const ArrowType& source, const Field& column, const InferredColumns& inferred) {
  const ArrowType& plain = columns::PlainType(source);
  if (plain->id() == arrow::Type::NA) return false;
  if (inferred.only_null.contains(column.id)) return true;
  if (const std::optional<Type> type = columns::PrimitiveFor(*plain, true)) {
    return inferred.all.contains(column.id) &&
           (columns::RelatedKinds(*type) & columns::RelatedKinds(column.type)) != 0 &&
           !columns::AlwaysFits(*type, column.type);
  }
  if (columns::NestedKindOf(*plain) != column.type.id || column.type.id == kMap) return false;
  return std::ranges::any_of(columns::ChildrenOf(*plain), [&](const auto& child) {
    const Fields& fields = column.type.fields;
    const Field* match =
        column.type.id == kList ? fields.data() : MatchField(fields, child->name());
    return match != nullptr && MayWiden(child->type(), *match, inferred);
  });
}

std::vector<int> ColumnsThatMayWiden(const arrow::Schema& source, const TableMetadata& table,
                                     const InferredColumns& inferred) {
  const columns::FieldMatcher matcher(table.CurrentSchema().fields);
  std::vector<int> positions;
  for (int i = 0; i < source.num_fields(); ++i) {
    const Field* column = matcher.Match(source.field(i)->name());
    if (column != nullptr && MayWiden(source.field(i)->type(), *column, inferred))
      positions.push_back(i);
  }
  return positions;
}

}  // namespace

RowStream NoRows::Read(const Fields& columns, const Written&) {
  return {.schema = columns::ToArrowSchema(columns), .next = columns::StreamOf(Batches{})};
}

const arrow::Schema& StreamSource::schema() {
  if (stream_.schema) return *stream_.schema;
  stream_ = open_();
  for (const auto& field : stream_.schema->fields()) {
    if (!columns::MetadataOf(*field, columns::kInferredKey).empty() ||
        field->type()->id() == arrow::Type::NA)
      inferred_names_.insert(EscapeReserved(field->name()));
  }
  return *stream_.schema;
}

Fields StreamSource::NewColumns(int format_version) {
  Fields columns = columns::FromArrowSchema(schema(), format_version);
  for (int i = 0; i < std::ssize(columns); ++i) {
    if (Infers({columns[i].name})) MarkNulls(schema().field(i)->type(), columns[i].type);
  }
  return columns;
}

Fields StreamSource::ColumnsFor(const TableMetadata& table) {
  Fields columns = table.CurrentSchema().fields;
  if (evolves_) MergeFields(columns, NewColumns(table.format_version), false);
  return columns;
}

columns::Shape StreamSource::SummarizeValues(const TableMetadata& table,
                                             const InferredColumns& inferred,
                                             const Written& written) {
  if (ColumnsThatMayWiden(schema(), table, inferred).empty() ||
      (!stream_.next && !spilled_ && !written))
    return {};
  const bool is_first_reading = stream_.next != nullptr;
  const RowStream rows = Read({}, written);
  const std::vector<int> positions = ColumnsThatMayWiden(*rows.schema, table, inferred);
  const Fields columns = columns::FromArrowSchema(*rows.schema, kNewestFormatVersion);
  const columns::Conformer conform = columns::MakeExactConformer(*rows.schema, columns);
  columns::Shape shape;
  for (const int i : positions) shape.members.push_back({.name = columns[i].name});
  columns::Spill::Run run;
  while (const std::optional<Batch> given = rows.next()) {
    CheckInterrupt();
    const Batch batch = conform(*given);
    for (size_t m = 0; m < positions.size(); ++m)
      shape.members[m].AddColumn(batch.columns[positions[m]], columns[positions[m]].type);
    if (is_first_reading) spill_.Write(batch, run);
  }
  if (is_first_reading)
    spilled_ = [this, run, schema = columns::ToArrowSchema(columns)] {
      return RowStream{schema, spill_.Read(run)};
    };
  return shape;
}

RowStream StreamSource::Read(const Fields&, const Written& written) {
  if (spilled_) return spilled_();
  if (written) return written();
  schema();
  if (!stream_.next)
    Fail(kConflict,
         "another writer changed the table, and the rows cannot be read twice; write again");
  return {.schema = stream_.schema, .next = std::exchange(stream_.next, nullptr)};
}

}  // namespace calve::table
