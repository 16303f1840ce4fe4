#include "sync/refresh.h"

#include <algorithm>

#include "base/arrow_status.h"
#include "columns/arrow_types.h"
#include "columns/keys/range.h"
#include "columns/typing/conform.h"
#include "input/database/driver.h"
#include "sync/comparison.h"
#include "table/write/change_log.h"

namespace calve::sync {
namespace {

// The cursor cannot tell all that has changed, so the table must be read in full.
struct CursorFailure : Error {
  CursorFailure() : Error(kInvalid, "the cursor has missed rows") {}
};

// Adds the rows that a comparison finds. Each takes over, from the row that it replaces, its row id
// and its values in the columns that the source has dropped.
void AddNewRows(Draft& draft, const BatchStream& rows) {
  const TableMetadata& table = *draft.rows.table().metadata;
  const Fields& key = draft.definition.match_by;
  const Fields inherited = table::InheritedColumns(table, draft.definition.columns);
  if (inherited.empty() || key.empty() || table.CurrentSnapshot() == nullptr)
    return draft.rows.Add(draft.definition.columns, rows);

  columns::SavedBatches saved(32 * kMiB);
  saved.AddAll(rows);
  table::RowEditor replaced = draft.rows.RemovedRows();
  Fields all = draft.definition.columns;
  all.insert(all.end(), inherited.begin(), inherited.end());
  table::InChunks(saved.Read(), [&](Batch chunk) {
    Batch keys{.rows = chunk.rows};
    for (const Field& column : key)
      keys.columns.push_back(chunk.columns[PositionsOf(draft.definition.columns, column.id).at(0)]);
    std::optional<table::RowEditor::Found> found;
    try {
      found = replaced.RemoveByKey(key, keys, inherited);
    } catch (const Error& error) {
      // The stored keys cannot be read as their new type. A tag keeps those rows.
      if (error.kind() != kUnsupported || !draft.definition.needs_rewrite) throw;
      draft.rows.Add(draft.definition.columns, columns::StreamOf({std::move(chunk)}));
      return true;
    }
    if (!found) return false;
    for (const Column& values : found->values.columns)
      chunk.columns.push_back(columns::Take(values, found->rows));
    draft.rows.Add(all, columns::StreamOf({std::move(chunk)}));
    return true;
  });
}

table::RowCounts RefreshInFull(Source& source, Mirror& mirror, const MirrorState& next,
                               const OnRows& on_rows) {
  const SourceTable& table = mirror.source();
  const auto read = [&] {
    return source.Read(table, {table.columns, next.forms, mirror.FormatVersion()});
  };
  RowStream first = read();
  const Fields types = columns::FromArrowSchema(*first.schema, mirror.FormatVersion());
  return mirror.Commit(types, next, [&](Draft& draft) {
    RowStream rows = first.next ? std::exchange(first, {}) : read();
    if (draft.definition.needs_rewrite) draft.rows.RemoveAll();
    Comparison comparison(draft.rows, draft.definition.columns,
                          AsColumns(std::move(rows), draft.definition.columns, on_rows));
    AddNewRows(draft, comparison.Stream());
  });
}

// Returns the lowest or the highest value of one column of the rows.
Value ExtremeOf(const BatchStream& rows, size_t column, bool is_highest) {
  Value extreme;
  while (const std::optional<Batch> batch = rows()) {
    const auto range = columns::RangeOf(*batch->columns[column]);
    const Value& value = is_highest ? range.second : range.first;
    if (IsNull(extreme) || (!IsNull(value) && (Compare(value, extreme) > 0) == is_highest))
      extreme = value;
  }
  return extreme;
}

BatchStream Filtered(BatchStream rows, const Fields& columns, const Expr& filter) {
  return [rows = std::move(rows), columns, filter] {
    std::optional<Batch> batch = rows();
    if (!batch) return batch;
    Mask mask(batch->rows, 1);
    columns::ApplyFilter(
        filter, [&](int id) { return batch->columns[PositionsOf(columns, id).at(0)]; }, mask);
    for (Column& column : batch->columns) column = columns::ApplyMask(column, mask);
    batch->rows = batch->columns[0]->length;
    return batch;
  };
}

// First compares each row's key and cursor. That finds the deleted rows, and the lowest cursor of
// any new or changed row, however late it was committed. Then it compares the rows from there on.
// Those at the highest stored cursor are always among them, as they may have changed since.
void EditByCursor(Source& source, const Mirror& mirror, const Field& cursor, Draft& draft,
                  const OnRows& on_rows) {
  if (!mirror.IsIntact() || draft.definition.needs_rewrite) throw CursorFailure();
  const SourceTable& table = mirror.source();
  Strings names = table.key;
  std::erase(names, cursor.name);
  names.push_back(cursor.name);
  Selection selection{.forms = mirror.state().forms,
                      .format_version = mirror.FormatVersion(),
                      .types = mirror.Types()};
  for (const std::string& name : names) selection.columns.push_back(*table.FindColumn(name));
  const Fields narrow = draft.definition.Named(names);

  Value lowest = ExtremeOf(draft.rows.Read({narrow.back()}), 0, true);
  Comparison keys(draft.rows, narrow,
                  AsColumns(source.Read(table, selection), narrow, [](int64_t) {}));
  int64_t new_keys = 0;
  const Value changed = ExtremeOf(
      [&] {
        std::optional<Batch> batch = keys.Next();
        new_keys += batch ? batch->rows : 0;
        return batch;
      },
      narrow.size() - 1, false);
  if (IsNull(lowest)) throw CursorFailure();
  if (!IsNull(changed) && Compare(changed, lowest) < 0) lowest = changed;

  const int id = narrow.back().id;
  const Expr recent = expr::Combine(
      expr::Op::kOr, {expr::Predicate(expr::Op::kGreaterEqual, id, cursor.type, {lowest}),
                      expr::Predicate(expr::Op::kIsNull, id, cursor.type)});
  selection.columns = table.columns;
  selection.cursor = cursor;
  selection.lowest = lowest;
  Comparison rows(
      draft.rows, draft.definition.columns,
      Filtered(AsColumns(source.Read(table, selection), draft.definition.columns, on_rows),
               draft.definition.columns, recent),
      recent);
  AddNewRows(draft, rows.Stream());
  // The source may order the cursor's values otherwise, and so have left rows out.
  if (rows.source_rows() != rows.stored_rows() + new_keys) throw CursorFailure();
}

}  // namespace

std::optional<Field> UsableCursor(const Mirror& mirror, const std::string& cursor) {
  if (cursor.empty() || mirror.source().key.empty() || !mirror.IsCurrent()) return std::nullopt;
  const Fields types = mirror.Types();
  const Field* column = MatchField(types, cursor);
  if (column == nullptr || column->type.IsFloating() || column->type.id == TypeId::kTime ||
      !(column->type.IsNumber() || column->type.IsTemporal()))
    return std::nullopt;
  return *column;
}

BatchStream AsColumns(RowStream rows, const Fields& columns, const OnRows& on_rows) {
  const ArrowSchemaPtr named = Unwrap(rows.schema->WithNames(NamesOf(columns)));
  return [next = std::move(rows.next), conform = columns::MakeExactConformer(*named, columns),
          on_rows]() -> std::optional<Batch> {
    const std::optional<Batch> batch = next();
    if (!batch) return std::nullopt;
    on_rows(batch->rows);
    return conform(*batch);
  };
}

table::RowCounts Refresh(Source& source, Mirror& mirror, const std::string& cursor,
                         const std::optional<Place>& place, const OnRows& on_rows) {
  const SourceTable& table = mirror.source();
  MirrorState next = mirror.state();
  if (place) std::tie(next.slot, next.position) = *place;
  next.shape = ShapeOf(table);
  next.forms.clear();
  for (const SourceColumn& column : table.columns) {
    const Forms& earlier = mirror.state().forms;
    if (const auto form = earlier.find(FormKey(column)); form != earlier.end())
      next.forms.insert(*form);
  }
  std::optional<Field> by = UsableCursor(mirror, cursor);
  while (true) {
    try {
      if (!by) return RefreshInFull(source, mirror, next, on_rows);
      return mirror.Commit(mirror.Types(), next, [&](Draft& draft) {
        EditByCursor(source, mirror, *by, draft, on_rows);
      });
    } catch (const CursorFailure&) {
      by.reset();
    } catch (const input::UnfitValue& unfit) {
      const SourceColumn* column = table.FindColumn(unfit.column);
      const bool has_next = column != nullptr && source.TakeNextForm(*column, next.forms);
      if (!has_next && !by) throw;
      by.reset();
    }
  }
}

}  // namespace calve::sync
