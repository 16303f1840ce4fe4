#include "parquet/read/pruning.h"

#include <algorithm>
#include <set>

#include "expr/bounds.h"
#include "parquet/read/plain_values.h"

namespace calve::parquet {
namespace {

std::optional<int> ColumnOf(const StoredFile& stored_file, int id) {
  const StoredField* field = stored_file.Find(id);
  // The lineage columns hold null for "inherited", which is not what a filter sees.
  if (field == nullptr || field->nesting || FindField(MetadataColumns(), id) != nullptr)
    return std::nullopt;
  return field->column;
}

}  // namespace

Candidates Prune(const StoredFile& stored_file, int row_group, const Expr& filter,
                 const DataFile& file) {
  const Footer& footer = stored_file.footer();
  const auto decode = [&](const StoredBounds& stored, int column, const Expr& predicate) {
    const ColumnStats* stats = file.StatsOf(predicate.field_id);
    expr::Bounds bounds{
        .may_have_values = !stored.only_nulls,
        .may_have_nulls = stored.may_have_nulls,
        .may_have_nans = !stored.only_nulls && (stats == nullptr || stats->nans != 0)};
    if (predicate.values.empty()) return bounds;
    const PlainValues values(footer.column(column), {.type = predicate.type});
    if (stored.lower) bounds.lower = values.Bound(*stored.lower);
    if (stored.upper) bounds.upper = values.Bound(*stored.upper);
    return bounds;
  };
  Expr residual = expr::Residual(filter, [&](const Expr& predicate) {
    const auto column = ColumnOf(stored_file, predicate.field_id);
    if (!column) return expr::Bounds{};
    return decode(footer.ChunkBounds(row_group, *column), *column, predicate);
  });

  // Pages of different columns end at different rows, so each stretch between two ends is judged.
  std::map<int, std::vector<StoredBounds>> pages;
  std::set<int64_t> ends = {footer.Rows(row_group)};
  for (const int id : expr::FieldIdsOf(residual)) {
    if (const auto column = ColumnOf(stored_file, id))
      pages[id] = footer.PageBounds(stored_file.file(), row_group, *column);
    for (const StoredBounds& page : pages[id]) ends.insert(page.first_row);
  }
  std::vector<RowRange> ranges;
  for (int64_t begin = 0; const int64_t end : ends) {
    const auto bounds_here = [&](const Expr& predicate) {
      const std::vector<StoredBounds>& own = pages[predicate.field_id];
      if (own.empty()) return expr::Bounds{};
      const auto page = std::ranges::upper_bound(own, begin, {}, &StoredBounds::first_row) - 1;
      return decode(*page, ColumnOf(stored_file, predicate.field_id).value_or(0), predicate);
    };
    if (begin < end && expr::MayMatch(residual, bounds_here)) {
      if (ranges.empty() || ranges.back().end != begin) ranges.push_back({.begin = begin});
      ranges.back().end = end;
    }
    begin = end;
  }
  return {.residual = std::move(residual), .ranges = std::move(ranges)};
}

}  // namespace calve::parquet
