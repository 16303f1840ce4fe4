#include "table/read/extremes.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <numeric>

#include "columns/column.h"

namespace calve::table {
namespace {

// Where bounds say little, one thread would read the whole column before the query's scan does.
constexpr int kMostRowGroups = 4;

// Keeps the best values that it has been shown.
class Ranking {
 public:
  Ranking(const Field& column, int64_t size, bool is_highest)
      : column_(column), size_(size), is_highest_(is_highest) {}

  Value last() const { return std::ssize(best_) == size_ ? best_.back() : Value(); }

  // True of the values that would enter the ranking.
  Expr Improvement() const {
    if (IsNull(last())) return expr::Predicate(expr::Op::kNotNull, column_.id, column_.type);
    return expr::Predicate(is_highest_ ? expr::Op::kGreater : expr::Op::kLess, column_.id,
                           column_.type, {last()});
  }

  bool MayImprove(const expr::Bounds& bounds) const {
    return expr::MayMatch(Improvement(), [&](const Expr&) { return bounds; });
  }

  // Returns the positions of the bounds, the most promising first. An unknown bound promises most.
  std::vector<int> OrderOf(const std::vector<expr::Bounds>& bounds) const {
    std::vector<int> order(bounds.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(
        order,
        [&](const Value& a, const Value& b) { return !IsNull(b) && (IsNull(a) || IsBetter(a, b)); },
        [&](int i) -> const Value& { return is_highest_ ? bounds[i].upper : bounds[i].lower; });
    return order;
  }

  void Add(const arrow::ArrayData& column) {
    columns::VisitValues(column, [&](auto values) { AddValues(column, values); });
    std::ranges::sort(best_, std::bind_front(&Ranking::IsBetter, this));
    best_.resize(std::min(std::ssize(best_), size_));
  }

 private:
  bool IsBetter(const Value& a, const Value& b) const {
    return is_highest_ ? Compare(a, b) > 0 : Compare(a, b) < 0;
  }

  template <class View>
  void AddValues(const arrow::ArrayData& column, View values) {
    using T = decltype(values[0]);
    const auto is_below = [](T a, T b) {
      // NaN is highest.
      if constexpr (std::is_floating_point_v<T>) return a < b || (std::isnan(b) && !std::isnan(a));
      return a < b;
    };
    const auto is_better = [&](T a, T b) { return is_highest_ ? is_below(b, a) : is_below(a, b); };
    std::deque<T> heap;  // The worst is in front.
    // Values such as times mostly rise, so the best come first in this order.
    for (int64_t i = 0; i < column.length; ++i) {
      const int64_t row = is_highest_ ? column.length - 1 - i : i;
      const bool is_full = std::ssize(heap) == size_;
      if (!columns::IsValid(column, row) || (is_full && !is_better(values[row], heap.front())))
        continue;
      if (is_full) {
        std::ranges::pop_heap(heap, is_better);
        heap.pop_back();
      }
      heap.push_back(values[row]);
      std::ranges::push_heap(heap, is_better);
    }
    for (const T value : heap)
      best_.push_back(columns::ToValue(value, column_.type.id == TypeId::kDecimal));
  }

  const Field& column_;
  const int64_t size_;
  const bool is_highest_;
  Values best_;
};

}  // namespace

Extreme FindExtreme(const Table& table, const Fields& schema, const Field& column,
                    const TaskStream& tasks, int64_t rank, bool is_highest) {
  std::vector<ScanTask> files;
  std::vector<expr::Bounds> file_bounds;
  while (std::optional<ScanTask> task = tasks()) {
    file_bounds.push_back(expr::BoundsOf(task->file.StatsOf(column.id), column.type));
    std::erase_if(task->file.stats,
                  [&](const ColumnStats& stats) { return stats.id != column.id; });
    task->file.stats.shrink_to_fit();
    files.push_back(std::move(*task));
  }
  const files::ReadContext context(table.metadata, schema, table.storage);
  files::DeleteLoader deletes(context);
  Ranking ranking(column, rank, is_highest);
  int groups_read = 0;
  for (const int file : ranking.OrderOf(file_bounds)) {
    if (!ranking.MayImprove(file_bounds[file])) continue;
    if (groups_read >= kMostRowGroups) return {ranking.last(), false};
    const ScanTask& task = files[file];
    const files::FileReader reader(context, task.file, task.sequence_number);
    std::vector<expr::Bounds> bounds(reader.row_groups());
    for (int group = 0; group < reader.row_groups(); ++group)
      bounds[group] = reader.BoundsOf(group, column);
    for (const int group : ranking.OrderOf(bounds)) {
      if (!ranking.MayImprove(bounds[group])) continue;
      const bool has_all_rows = task.deletes.empty() && task.residual.op == expr::Op::kTrue;
      if (const Value known =
              rank == 1 && has_all_rows ? reader.ExtremeOf(group, column, is_highest) : Value();
          !IsNull(known)) {
        ranking.Add(*columns::ColumnOf(known, column.type));
        continue;
      }
      if (++groups_read > kMostRowGroups) return {ranking.last(), false};
      files::ReadRequest request{.columns = {column}, .filter = task.residual};
      deletes.AddDeletes(task.file, task.deletes, request);
      const BatchStream next = reader.Read(group, request);
      for (std::optional<Batch> batch; ranking.MayImprove(bounds[group]) && (batch = next());)
        ranking.Add(*batch->columns[0]);
    }
  }
  return {ranking.last()};
}

}  // namespace calve::table
