#include "expr/expression.h"

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

namespace calve::expr {
namespace {

bool Below(const Value& a, const Value& b) { return Compare(a, b) < 0; }

}  // namespace

SortedValues::SortedValues(Values values) {
  if (values.empty()) return;
  std::ranges::sort(values, Below);
  const auto repeats = std::ranges::unique(
      values, [](const Value& a, const Value& b) { return Compare(a, b) == 0; });
  values.erase(repeats.begin(), repeats.end());
  all_ = std::make_shared<Values>(std::move(values));
  part_ = *all_;
}

SortedValues SortedValues::Between(const Value& lower, const Value& upper) const {
  SortedValues some = *this;
  const auto first = IsNull(lower) ? begin() : std::ranges::lower_bound(part_, lower, Below);
  const bool keeps_rest = IsNull(upper) || empty() || IsNan(part_.back());
  some.part_ = {first, keeps_rest ? end() : std::upper_bound(first, end(), upper, Below)};
  return some;
}

bool Expr::Matches(const Value& value) const {
  if (IsNull(value) || op == Op::kIsNull) return IsNull(value) && op == Op::kIsNull;
  switch (op) {
    case Op::kLess:
      return Compare(value, values[0]) < 0;
    case Op::kLessEqual:
      return Compare(value, values[0]) <= 0;
    case Op::kGreater:
      return Compare(value, values[0]) > 0;
    case Op::kGreaterEqual:
      return Compare(value, values[0]) >= 0;
    case Op::kIn:
    case Op::kNotIn:
      return std::ranges::binary_search(values, value, Below) == (op == Op::kIn);
    case Op::kStartsWith:
    case Op::kNotStartsWith:
      return std::get<std::string>(value).starts_with(std::get<std::string>(values[0])) ==
             (op == Op::kStartsWith);
    case Op::kIntersects:
    case Op::kNotIntersects: {
      Extent extent;
      extent.Add(ParseWkb(std::get<std::string>(value)), type);
      return extent.Intersects(BoxOf(*this)) == (op == Op::kIntersects);
    }
    default:
      return true;
  }
}

Filter Negate(Filter filter) {
  // Each operator stands beside its opposite.
  filter.op = static_cast<Op>(static_cast<int>(filter.op) ^ 1);
  for (Filter& child : filter.children) child = Negate(std::move(child));
  return filter;
}

Expr Constant(bool truth) { return {.op = truth ? Op::kTrue : Op::kFalse}; }

Expr Combine(Op op, std::vector<Expr> children) {
  const Op neutral = op == Op::kAnd ? Op::kTrue : Op::kFalse;
  std::erase_if(children, [&](const Expr& child) { return child.op == neutral; });
  for (const Expr& child : children) {
    if (child.IsConstant()) return child;
  }
  if (children.empty()) return {.op = neutral};
  if (children.size() == 1) return std::move(children[0]);
  return {.op = op, .children = std::move(children)};
}

Expr CombineLists(Op op, std::vector<Expr> children) {
  const Op list_op = op == Op::kOr ? Op::kIn : Op::kNotIn;
  std::vector<Expr> parts;
  std::map<int, std::pair<size_t, Values>> lists;  // By field id: index in `parts`, and values.
  const std::function<void(Expr&)> add = [&](Expr& child) {
    if (child.op == op) return void(std::ranges::for_each(child.children, add));
    if (child.op != list_op || child.path) return parts.push_back(std::move(child));
    const auto [list, is_new] = lists.try_emplace(child.field_id, parts.size(), Values{});
    std::ranges::copy(child.values, std::back_inserter(list->second.second));
    if (is_new) parts.push_back(std::move(child));
  };
  std::ranges::for_each(children, add);
  for (auto& [id, list] : lists) parts[list.first].values = SortedValues(std::move(list.second));
  return Combine(op, std::move(parts));
}

Expr Predicate(Op op, int field_id, Type type, Values values) {
  if (values.empty() && op == Op::kIn) return Constant(false);
  if (values.empty() && op == Op::kNotIn) op = Op::kNotNull;
  return {.op = op,
          .field_id = field_id,
          .type = std::move(type),
          .values = SortedValues(std::move(values))};
}

Expr IntersectsBox(const Field& column, double west, double south, double east, double north) {
  if (!column.type.IsSpatial()) {
    Fail(kInvalid, "intersects_box needs a geometry or geography, but column '{}' is {}",
         column.name, ToString(column.type));
  }
  const Box box{.x = {west, east}, .y = {south, north}};
  if (!box.IsKnown())
    Fail(kInvalid, "a box is west, south, east, north, and its south cannot be above its north");
  if (column.type.id == TypeId::kGeography && std::max(std::abs(west), std::abs(east)) > 180)
    Fail(kInvalid,
         "longitudes run from -180 to 180; to cross the antimeridian, give a west above the east");
  // On the globe, 180 and -180 are one meridian, so a box that touches it has both.
  if (column.type.id == TypeId::kGeography && east - west < 360) {
    if (west == -180) west = 180;
    if (east == 180) east = -180;
  }
  const std::array corners = {west, south, east, north};
  return Predicate(Op::kIntersects, column.id, column.type, {std::string(BytesOf(corners))});
}

Box BoxOf(const Expr& predicate) {
  const auto [west, south, east, north] =
      ByteReader(std::get<std::string>(predicate.values[0])).Fixed<std::array<double, 4>>();
  return {.x = {west, east}, .y = {south, north}};
}

std::set<int> FieldIdsOf(const Expr& expr) {
  if (expr.IsPredicate()) return {expr.field_id};
  std::set<int> ids;
  for (const Expr& child : expr.children) ids.merge(FieldIdsOf(child));
  return ids;
}

}  // namespace calve::expr
