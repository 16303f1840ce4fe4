#include <utility>

#include "expr/expression.h"

// The inclusive projection of a filter on columns onto partition fields: ts < '2024-03-10' implies
// that month(ts) is at most 2024-03, and id = 7 implies that bucket(id) is bucket(7).
namespace calve::expr {
namespace {

Expr ProjectPrefix(const Expr& predicate, const PartitionField& field, const Type& type) {
  const auto& prefix = std::get<std::string>(predicate.values[0]);
  Value cut = field.transform.Apply(prefix, predicate.type);
  if (std::get<std::string>(cut) == prefix)
    return Predicate(predicate.op, field.id, type, {prefix});
  return predicate.op == Op::kStartsWith ? Predicate(Op::kIn, field.id, type, {cut})
                                         : Constant(true);
}

Expr ProjectComparison(const Expr& predicate, const PartitionField& field, const Type& type) {
  const Op op = predicate.op;
  const bool from_above = op == Op::kLess || op == Op::kLessEqual;
  Values results;
  for (Value value : predicate.values) {
    // A strict bound becomes inclusive first, so that "before April" does not take in April.
    auto* number = std::get_if<int64_t>(&value);
    if (number != nullptr && op == Op::kLess && InRange(Int128{*number} - 1, predicate.type))
      --*number;
    if (number != nullptr && op == Op::kGreater && InRange(Int128{*number} + 1, predicate.type))
      ++*number;
    if (auto* unscaled = std::get_if<Int128>(&value))
      *unscaled += int{op == Op::kGreater} - int{op == Op::kLess};
    results.push_back(field.transform.Apply(value, predicate.type));
    // Before version 0.11, Java filed times before 1970 one period too late.
    if (field.transform.IsTemporal() && std::get<int64_t>(results.back()) < 0) {
      if (op == Op::kIn) results.push_back(Value(results.back()));
      if (op == Op::kIn || from_above) ++std::get<int64_t>(results.back());
    }
  }
  const Op inclusive = from_above ? Op::kLessEqual : Op::kGreaterEqual;
  return Predicate(op == Op::kIn ? op : inclusive, field.id, type, std::move(results));
}

Expr ProjectPredicate(const Expr& predicate, const PartitionField& field) {
  const Transform& transform = field.transform;
  const Op op = predicate.op;
  if (transform.kind == Transform::kVoid || !transform.Accepts(predicate.type))
    return Constant(true);
  const Type type = transform.ResultType(predicate.type);
  if (transform.kind == Transform::kIdentity || predicate.values.empty()) {
    return Expr{.op = op, .field_id = field.id, .type = type, .values = predicate.values};
  }
  if (op == Op::kNotIn || (transform.kind == Transform::kBucket && op != Op::kIn)) {
    return Predicate(Op::kNotNull, field.id, type);
  }
  try {
    const bool is_prefix = op == Op::kStartsWith || op == Op::kNotStartsWith;
    return is_prefix ? ProjectPrefix(predicate, field, type)
                     : ProjectComparison(predicate, field, type);
  } catch (const Error&) {
    return Constant(true);  // The literal is too extreme to have a partition.
  }
}

}  // namespace

Expr ProjectOnto(const PartitionSpec& spec, const Expr& filter) {
  if (filter.IsConstant()) return filter;
  std::vector<Expr> parts;
  for (const Expr& child : filter.children) parts.push_back(ProjectOnto(spec, child));
  for (const PartitionField& field : spec.fields) {
    if (filter.IsPredicate() && field.source_id == filter.field_id)
      parts.push_back(ProjectPredicate(filter, field));
  }
  return Combine(filter.IsPredicate() ? Op::kAnd : filter.op, std::move(parts));
}

}  // namespace calve::expr
