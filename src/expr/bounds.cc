#include "expr/bounds.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "format/variant/variant.h"

namespace calve::expr {
namespace {

// Whether a predicate may be true of some row, and may be untrue of some row.
struct Outcomes {
  bool may_hold = false;
  bool may_fail = false;

  Outcomes Opposite() const { return {.may_hold = may_fail, .may_fail = may_hold}; }

  void Add(bool holds) { (holds ? may_hold : may_fail) = true; }
};

Outcomes OfMembership(const SortedValues& values, const Value& lower, const Value& upper) {
  const auto first =
      IsNull(lower) ? values.begin() : std::ranges::partition_point(values, [&](const Value& v) {
        return Compare(v, lower) < 0;
      });
  const bool inside =
      first != values.end() && !IsNan(*first) && (IsNull(upper) || Compare(*first, upper) <= 0);
  const bool single = !IsNull(lower) && !IsNull(upper) && Compare(lower, upper) == 0;
  return {.may_hold = inside, .may_fail = !(inside && single)};
}

Outcomes OfPrefix(const std::string& prefix, const Value& lower, const Value& upper) {
  const auto order = [&](const Value& bound, int unknown) {
    return IsNull(bound) ? unknown : std::get<std::string>(bound).compare(0, prefix.size(), prefix);
  };
  const int low = order(lower, -1);
  const int high = order(upper, 1);
  return {.may_hold = low <= 0 && high >= 0, .may_fail = low != 0 || high != 0};
}

Outcomes OfRange(const Expr& predicate, const Value& lower, const Value& upper) {
  const auto may_be = [&](const Value& bound, bool truth) {
    return IsNull(bound) || predicate.Matches(bound) == truth;
  };
  const Op op = predicate.op;
  if (op == Op::kIsNull) return {.may_fail = true};
  if (op == Op::kNotNull) return {.may_hold = true};
  if (op == Op::kLess || op == Op::kLessEqual)
    return {.may_hold = may_be(lower, true), .may_fail = may_be(upper, false)};
  if (op == Op::kGreater || op == Op::kGreaterEqual)
    return {.may_hold = may_be(upper, true), .may_fail = may_be(lower, false)};
  if (op == Op::kIn) return OfMembership(predicate.values, lower, upper);
  if (op == Op::kNotIn) return OfMembership(predicate.values, lower, upper).Opposite();
  const Outcomes outcomes = OfPrefix(std::get<std::string>(predicate.values[0]), lower, upper);
  return op == Op::kStartsWith ? outcomes : outcomes.Opposite();
}

// Old writers let NaN into bounds, or ordered bytes as signed.
bool AreSound(const Bounds& bounds) {
  return !IsNan(bounds.lower) && !IsNan(bounds.upper) &&
         (IsNull(bounds.upper) || Compare(bounds.lower, bounds.upper) <= 0);
}

// Drops the values of an IN or NOT IN list that lie outside the bounds.
Expr NarrowToBounds(Expr predicate, const Bounds& bounds) {
  if (predicate.values.size() < 2 || predicate.path || !AreSound(bounds)) return predicate;
  SortedValues some = predicate.values.Between(bounds.lower, bounds.upper);
  if (some.empty()) return Predicate(predicate.op, predicate.field_id, predicate.type);
  predicate.values = std::move(some);
  return predicate;
}

Outcomes Evaluate(const Expr& predicate, const Bounds& bounds) {
  Outcomes outcomes;
  if (bounds.may_have_values && predicate.op >= Op::kIntersects) {
    // An empty shape meets no box, and bounds do not show it.
    outcomes = {.may_hold = !bounds.box || bounds.box->Intersects(BoxOf(predicate)),
                .may_fail = true};
    if (predicate.op == Op::kNotIntersects) outcomes = outcomes.Opposite();
  } else if (bounds.may_have_values) {
    outcomes = AreSound(bounds) ? OfRange(predicate, bounds.lower, bounds.upper)
                                : OfRange(predicate, {}, {});
  }
  if (bounds.may_have_nulls) outcomes.Add(predicate.op == Op::kIsNull);
  if (bounds.may_have_nans && predicate.type.IsFloating())
    outcomes.Add(predicate.Matches(std::nan("")));
  return outcomes;
}

void Decode(const std::optional<std::string>& lower, const std::optional<std::string>& upper,
            const Type& type, Bounds& bounds) {
  // Java orders UUIDs as signed numbers and other engines as bytes, so only equal bounds are safe.
  if (type.id == TypeId::kUuid && lower != upper) return;
  if (type.IsSpatial() && lower && upper) bounds.box = Box::FromCorners(*lower, *upper);
  if (type.IsEncoded()) return;
  if (lower) bounds.lower = FromBytes(*lower, type);
  if (upper) bounds.upper = FromBytes(*upper, type);
}

// Returns null unless the variant of bounds has one of this type for the path.
Value BoundAt(std::string_view bounds, const std::string& path, const Type& type) {
  try {
    const JoinedVariant by_path(bounds);
    const std::optional<Variant> bound = by_path.value.Find(path);
    return bound && bound->type_id() == type.id ? bound->ToValue().first : Value();
  } catch (const Error&) {
    return {};  // Like other bounds that fit no type, they say nothing.
  }
}

}  // namespace

Bounds BoundsFor(const Expr& predicate, const ColumnStats* stats) {
  if (!predicate.path) return BoundsOf(stats, predicate.type);
  if (stats == nullptr || !stats->lower || !stats->upper) return {};
  // The bounds may be those of an array's elements, and SQL can cast an array to text.
  if (predicate.type.id == TypeId::kString && OfRange(predicate, "[", "\\").may_hold) return {};
  const std::string path = NormalizedPath(*predicate.path);
  return {.lower = BoundAt(*stats->lower, path, predicate.type),
          .upper = BoundAt(*stats->upper, path, predicate.type)};
}

Bounds BoundsOf(const Value& only_value) {
  const bool ordinary = !IsNull(only_value) && !IsNan(only_value);
  return {.lower = only_value,
          .upper = only_value,
          .may_have_values = ordinary,
          .may_have_nulls = IsNull(only_value),
          .may_have_nans = IsNan(only_value)};
}

Bounds BoundsOf(const ColumnStats* stats, const Type& type) {
  if (stats == nullptr) return {};
  const bool all_null = stats->values && stats->values == stats->nulls;
  Bounds bounds{.may_have_values =
                    stats->values != Int128{stats->nulls.value_or(0)} + stats->nans.value_or(0),
                .may_have_nulls = stats->nulls != 0,
                .may_have_nans = stats->nans != 0 && !all_null};
  Decode(stats->lower, stats->upper, type, bounds);
  return bounds;
}

Bounds BoundsOf(const PartitionSummary& summary, const Type& type) {
  Bounds bounds{
      .may_have_values = summary.lower || !(summary.contains_null || summary.contains_nan == true),
      .may_have_nulls = summary.contains_null,
      .may_have_nans = summary.contains_nan != false};
  Decode(summary.lower, summary.upper, type, bounds);
  return bounds;
}

bool MayMatch(const Expr& filter, const BoundsLookup& lookup) {
  if (filter.IsPredicate()) return Evaluate(filter, lookup(filter)).may_hold;
  const auto may_match = [&](const Expr& child) { return MayMatch(child, lookup); };
  if (filter.op == Op::kAnd) return std::ranges::all_of(filter.children, may_match);
  return filter.op == Op::kTrue || std::ranges::any_of(filter.children, may_match);
}

Expr Residual(const Expr& filter, const BoundsLookup& lookup) {
  if (filter.IsPredicate()) {
    const Bounds bounds = lookup(filter);
    const Outcomes outcomes = Evaluate(filter, bounds);
    return outcomes.may_hold && outcomes.may_fail ? NarrowToBounds(filter, bounds)
                                                  : Constant(outcomes.may_hold);
  }
  if (filter.children.empty()) return filter;
  std::vector<Expr> children;
  for (const Expr& child : filter.children) children.push_back(Residual(child, lookup));
  return Combine(filter.op, std::move(children));
}

}  // namespace calve::expr
