#include "columns/row_filter.h"

#include <algorithm>
#include <cmath>

#include "columns/keys/range.h"

namespace calve::columns {
namespace {

template <class T>
T FromValue(const Value& value) {
  if constexpr (std::is_same_v<T, std::string_view>) {
    return std::get<std::string>(value);
  } else if constexpr (kIsWholeNumber<T>) {
    const auto* unscaled = std::get_if<Int128>(&value);
    return static_cast<T>(unscaled != nullptr ? *unscaled : std::get<int64_t>(value));
  } else {
    return static_cast<T>(
        std::get<std::conditional_t<std::is_same_v<T, bool>, bool, double>>(value));
  }
}

template <class T>
bool Below(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) return a < b || (std::isnan(b) && !std::isnan(a));
  return a < b;
}

template <class View, class Test>
void Keep(View view, Test test, bool wanted, Mask& mask) {
  uint8_t* kept = mask.data();
  for (int64_t i = 0, rows = std::ssize(mask); i < rows; ++i)
    kept[i] &= uint8_t{test(view[i]) == wanted};
}

#ifdef __x86_64__
// The instructions that every such processor has compare 64-bit integers only one by one.
template <class View, class Test>
[[gnu::target("avx2"), gnu::flatten]] void KeepWithAvx2(View view, Test test, bool wanted,
                                                        Mask& mask) {
  Keep(view, test, wanted, mask);
}
#endif

template <class View>
void ApplyComparison(const Expr& predicate, View view, Mask& mask) {
  using T = decltype(view[0]);
  // In expr::Op, each odd-numbered operator is the negation of the one before it.
  const bool wanted = static_cast<int>(predicate.op) % 2 == 0;
  const auto keep = [&](auto test) {
#ifdef __x86_64__
    if constexpr (std::is_same_v<T, int64_t>) {
      if (__builtin_cpu_supports("avx2")) return KeepWithAvx2(view, test, wanted, mask);
    }
#endif
    Keep(view, test, wanted, mask);
  };
  const T first = FromValue<T>(predicate.values[0]);
  if (predicate.op <= expr::Op::kGreaterEqual) {
    keep([=](T value) { return Below(value, first); });
  } else if (predicate.op <= expr::Op::kLessEqual) {
    keep([=](T value) { return Below(first, value); });
  } else if (predicate.op >= expr::Op::kStartsWith) {
    if constexpr (std::is_same_v<T, std::string_view>)
      keep([=](T value) { return value.starts_with(first); });
  } else if (predicate.values.size() == 1 && !IsNan(predicate.values[0])) {
    keep([=](T value) { return value == first; });
  } else if (predicate.values.size() > mask.size()) {
    keep([&](T value) {
      return std::ranges::binary_search(predicate.values, value, Below<T>, FromValue<T>);
    });
  } else {
    std::vector<T> members;
    for (const Value& member : predicate.values) members.push_back(FromValue<T>(member));
    keep([&](T value) {
      return std::binary_search(members.begin(), members.end(), value,
                                [](T a, T b) { return Below(a, b); });
    });
  }
}

// A view of text that has a dictionary.
struct Entries {
  ByteStrings dictionary;
  Numbers<int32_t> indices;

  std::string_view operator[](int64_t i) const { return dictionary[indices[i]]; }
};

// Compares each entry once, unless there are more entries than rows.
void ApplyToDictionary(const Expr& predicate, const arrow::ArrayData& column, Mask& mask) {
  const Entries entries{ByteStrings(*column.dictionary), Numbers<int32_t>(column)};
  if (column.dictionary->length > column.length) return ApplyComparison(predicate, entries, mask);
  Mask matches(column.dictionary->length, 1);
  ApplyComparison(predicate, entries.dictionary, matches);
  const uint8_t* matched = matches.data();
  uint8_t* kept = mask.data();
  for (int64_t i = 0, rows = column.length; i < rows; ++i) kept[i] &= matched[entries.indices[i]];
}

void ApplyPredicate(const Expr& predicate, const arrow::ArrayData& column, Mask& mask) {
  const bool wants_null = predicate.op == expr::Op::kIsNull;
  if (wants_null || column.GetNullCount() > 0) {
    for (int64_t i = 0; i < column.length; ++i)
      mask[i] &= uint8_t{IsValid(column, i) != wants_null};
  }
  if (predicate.values.empty()) return;
  if (predicate.op >= expr::Op::kIntersects) {
    for (int64_t i = 0; i < column.length; ++i)
      mask[i] = uint8_t{mask[i] != 0 && predicate.Matches(ValueAt(column, i))};
    return;
  }
  if (column.dictionary) return ApplyToDictionary(predicate, column, mask);
  // Where rows are clustered, little of a long list lies within the range of one batch.
  constexpr size_t kLongList = 64;
  Expr near = predicate;
  if (predicate.values.size() > kLongList && !predicate.type.IsFloating()) {
    const auto [lowest, highest] = RangeOf(column);
    if (const auto some = predicate.values.Between(lowest, highest); !some.empty())
      near.values = some;
  }
  VisitValues(column, [&](auto view) { ApplyComparison(near, view, mask); });
}

}  // namespace

void ApplyFilter(const Expr& filter, const ColumnLookup& columns, Mask& mask) {
  if (filter.IsPredicate()) {
    ApplyPredicate(filter, *columns(filter.field_id), mask);
  } else if (filter.op == expr::Op::kAnd) {
    for (const Expr& child : filter.children) ApplyFilter(child, columns, mask);
  } else if (filter.op != expr::Op::kTrue) {
    Mask any(mask.size());
    for (const Expr& child : filter.children) {
      Mask own = mask;
      ApplyFilter(child, columns, own);
      std::ranges::transform(any, own, any.begin(), std::bit_or<>());
    }
    mask = std::move(any);
  }
}

}  // namespace calve::columns
