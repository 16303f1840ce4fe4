#include "parquet/read/pruning.h"

#include <algorithm>
#include <set>

#include "expr/bounds.h"
#include "parquet/read/plain_values.h"

namespace calve::parquet {
namespace {

class Pruner {
 public:
  Pruner(const StoredFile& stored_file, int row_group, const DataFile& file)
      : stored_file_(stored_file), row_group_(row_group), file_(file) {}

  Expr ByChunks(const Expr& filter) const {
    return expr::Residual(filter, [&](const Expr& predicate) {
      const auto column = ColumnOf(predicate.field_id);
      return column ? Decode(stored_file_.footer().ChunkBounds(row_group_, *column), *column,
                             predicate)
                    : expr::Bounds{};
    });
  }

  // Pages of different columns end at different rows, so each stretch between two ends is judged.
  std::vector<RowRange> ByPages(const Expr& filter) const {
    std::map<int, std::vector<StoredBounds>> pages;
    std::set<int64_t> ends = {stored_file_.footer().Rows(row_group_)};
    for (const int id : expr::FieldIdsOf(filter)) {
      if (const auto column = ColumnOf(id))
        pages[id] = stored_file_.footer().PageBounds(stored_file_.file(), row_group_, *column);
      for (const StoredBounds& page : pages[id]) ends.insert(page.first_row);
    }
    std::vector<RowRange> ranges;
    int64_t begin = 0;
    for (const int64_t end : ends) {
      const auto bounds_here = [&](const Expr& predicate) {
        const std::vector<StoredBounds>& own = pages[predicate.field_id];
        if (own.empty()) return expr::Bounds{};
        const auto after = std::ranges::upper_bound(own, begin, {}, &StoredBounds::first_row);
        return Decode(*std::prev(after), ColumnOf(predicate.field_id).value_or(0), predicate);
      };
      if (begin < end && expr::MayMatch(filter, bounds_here)) {
        if (ranges.empty() || ranges.back().end != begin) ranges.push_back({.begin = begin});
        ranges.back().end = end;
      }
      begin = end;
    }
    return ranges;
  }

 private:
  std::optional<int> ColumnOf(int id) const {
    const StoredField* field = stored_file_.Find(id);
    // The lineage columns hold null for "inherited", which is not what a filter sees.
    if (field == nullptr || field->nesting || FindField(MetadataColumns(), id) != nullptr)
      return std::nullopt;
    return field->column;
  }

  expr::Bounds Decode(const StoredBounds& stored, int column, const Expr& predicate) const {
    const ColumnStats* stats = file_.StatsOf(predicate.field_id);
    expr::Bounds bounds{
        .may_have_values = !stored.only_nulls,
        .may_have_nulls = stored.may_have_nulls,
        .may_have_nans = !stored.only_nulls && (stats == nullptr || stats->nans != 0)};
    if (predicate.values.empty()) return bounds;
    const PlainValues values(stored_file_.footer().column(column), {.type = predicate.type});
    if (stored.lower) bounds.lower = values.Bound(*stored.lower);
    if (stored.upper) bounds.upper = values.Bound(*stored.upper);
    return bounds;
  }

  const StoredFile& stored_file_;
  int row_group_;
  const DataFile& file_;
};

}  // namespace

Candidates Prune(const StoredFile& stored_file, int row_group, const Expr& filter,
                 const DataFile& file) {
  const Pruner pruner(stored_file, row_group, file);
  Expr residual = pruner.ByChunks(filter);
  std::vector<RowRange> ranges = pruner.ByPages(residual);
  return {.residual = std::move(residual), .ranges = std::move(ranges)};
}

}  // namespace calve::parquet
