#include "sql/duckdb/filters.h"

#include <duckdb/function/scalar/struct_utils.hpp>
#include <duckdb/planner/expression/list.hpp>
#include <duckdb/planner/filter/conjunction_filter.hpp>
#include <duckdb/planner/table_filter_state.hpp>
#include <duckdb/storage/table/column_segment.hpp>

#include "columns/column.h"
#include "sql/duckdb/functions.h"
#include "sql/duckdb/vectors.h"

namespace calve::sql {
namespace {

using enum expr::Op;
using enum TypeId;
using Operator = duck::ExpressionType;
using Operands = std::vector<const duck::Expression*>;

// Each comparison's operator, and the operator that holds when its sides are exchanged.
const std::map<Operator, std::pair<expr::Op, expr::Op>> kComparisons = {
    {Operator::COMPARE_EQUAL, {kIn, kIn}},
    {Operator::COMPARE_NOTEQUAL, {kNotIn, kNotIn}},
    {Operator::COMPARE_LESSTHAN, {kLess, kGreater}},
    {Operator::COMPARE_GREATERTHAN, {kGreater, kLess}},
    {Operator::COMPARE_LESSTHANOREQUALTO, {kLessEqual, kGreaterEqual}},
    {Operator::COMPARE_GREATERTHANOREQUALTO, {kGreaterEqual, kLessEqual}}};

const std::map<Operator, expr::Op> kOperators = {{Operator::COMPARE_IN, kIn},
                                                 {Operator::COMPARE_NOT_IN, kNotIn},
                                                 {Operator::OPERATOR_IS_NULL, kIsNull},
                                                 {Operator::OPERATOR_IS_NOT_NULL, kNotNull}};

Operands OperandsOf(const duck::vector<duck::unique_ptr<duck::Expression>>& children) {
  Operands operands;
  for (const auto& child : children) operands.push_back(child.get());
  return operands;
}

// The integer in which DuckDB holds a number, date, time or UUID.
Int128 StoredNumber(const duck::Value& value) {
  switch (value.type().InternalType()) {
    case duck::PhysicalType::INT16:
      return value.GetValueUnsafe<int16_t>();
    case duck::PhysicalType::INT32:
      return value.GetValueUnsafe<int32_t>();
    case duck::PhysicalType::INT64:
      return value.GetValueUnsafe<int64_t>();
    default:
      const auto wide = value.GetValueUnsafe<duck::hugeint_t>();
      return (Int128{wide.upper} << 64) + wide.lower;
  }
}

// Returns the value of a constant that has the column's type, or null for any other expression.
Value ConstantOf(const duck::Expression& expression, const Type& type) {
  if (expression.type != Operator::VALUE_CONSTANT) return {};
  const duck::Value& value = expression.Cast<duck::BoundConstantExpression>().value;
  if (value.IsNull() || value.type() != ToDuckDb(type)) return {};
  if (type.id == kBoolean) return value.GetValue<bool>();
  if (type.IsFloating()) return value.GetValue<double>();
  if (type.id == kUuid) return BigEndianBytes(StoredNumber(value) ^ (Int128{1} << 127), 16);
  if (type.IsTextOrBytes()) return duck::StringValue::Get(value);
  return FromInteger(StoredNumber(value), type);
}

Translation CombineParts(expr::Op op, const std::vector<Translation>& parts) {
  std::vector<Expr> filters;
  for (const Translation& part : parts) filters.push_back(part.filter);
  return {expr::CombineLists(op, std::move(filters)),
          std::ranges::all_of(parts, &Translation::is_exact)};
}

// Only a comparison can be said of a variant's path, and only as a hint.
Translation PredicateOn(const Field& column, expr::Op op, Values values) {
  if (column.path && values.empty()) return {};
  Expr predicate = expr::Predicate(op, column.id, column.type, std::move(values));
  if (column.path) predicate.path = std::make_shared<Strings>(column.path->keys);
  return {std::move(predicate), !column.path};
}

// What it does not understand counts as true.
struct Translator {
  const ColumnOfReference& column_of;

  Translation Translate(const duck::Expression& condition) const {
    const Operator kind = condition.type;
    if (kind == Operator::CONJUNCTION_AND || kind == Operator::CONJUNCTION_OR) {
      std::vector<Translation> parts;
      for (const auto& child : condition.Cast<duck::BoundConjunctionExpression>().children)
        parts.push_back(Translate(*child));
      return CombineParts(kind == Operator::CONJUNCTION_AND ? kAnd : kOr, parts);
    }
    if (kComparisons.contains(kind)) {
      const auto [op, mirrored] = kComparisons.at(kind);
      const auto& sides = condition.Cast<duck::BoundComparisonExpression>();
      return ColumnOf(*sides.left) != nullptr
                 ? ToPredicate(op, {sides.left.get(), sides.right.get()})
                 : ToPredicate(mirrored, {sides.right.get(), sides.left.get()});
    }
    if (kind == Operator::COMPARE_BETWEEN) {
      const auto& range = condition.Cast<duck::BoundBetweenExpression>();
      return CombineParts(kAnd, {ToPredicate(range.lower_inclusive ? kGreaterEqual : kGreater,
                                             {range.input.get(), range.lower.get()}),
                                 ToPredicate(range.upper_inclusive ? kLessEqual : kLess,
                                             {range.input.get(), range.upper.get()})});
    }
    if (kOperators.contains(kind))
      return ToPredicate(kOperators.at(kind),
                         OperandsOf(condition.Cast<duck::BoundOperatorExpression>().children));
    if (kind == Operator::BOUND_FUNCTION) {
      const auto& call = condition.Cast<duck::BoundFunctionExpression>();
      if (call.function.name == "prefix" || call.function.name == "starts_with")
        return ToPredicate(kStartsWith, OperandsOf(call.children));
      if (call.function.name == kIntersectsBoxName) return ToBoxTest(OperandsOf(call.children));
      if (call.function.name == "&&" || call.function.name == "st_intersects_extent") {
        const Translation forward = ToOverlap(*call.children[0], *call.children[1]);
        return forward.filter.op != kTrue ? forward
                                          : ToOverlap(*call.children[1], *call.children[0]);
      }
    }
    if (kind == Operator::OPERATOR_COALESCE) {
      // PushDownVariantPaths makes this of a comparison, and no query can name a path's column.
      const duck::Expression& first = *condition.Cast<duck::BoundOperatorExpression>().children[0];
      if (!kComparisons.contains(first.type)) return {};
      const duck::Expression& left = *first.Cast<duck::BoundComparisonExpression>().left;
      const Field* typed = left.type == Operator::BOUND_COLUMN_REF ? ColumnOf(left) : nullptr;
      return typed != nullptr && typed->path ? Translate(first) : Translation();
    }
    const bool is_negated = kind == Operator::OPERATOR_NOT;
    const Field* flag = ColumnOf(
        is_negated ? *condition.Cast<duck::BoundOperatorExpression>().children[0] : condition);
    if (flag == nullptr || flag->type.id != kBoolean) return {};
    return PredicateOn(*flag, kIn, {!is_negated});
  }

  Translation ToBoxTest(const Operands& operands) const {
    const Field* column = ColumnOf(*operands[0]);
    std::vector<double> sides;
    for (const duck::Expression* operand : std::span(operands).subspan(1)) {
      const Value side = ConstantOf(*operand, Primitive(kDouble));
      if (column == nullptr || IsNull(side)) return {};
      sides.push_back(std::get<double>(side));
    }
    try {
      return {expr::IntersectsBox(*column, sides[0], sides[1], sides[2], sides[3]), true};
    } catch (const Error&) {
      return {};  // The function will say what is wrong with the box.
    }
  }

  // DuckDB takes a geography's edges as straight, so its extents are not those of the bounds.
  Translation ToOverlap(const duck::Expression& shapes, const duck::Expression& constant) const {
    const Field* column = ColumnOf(shapes);
    if (column == nullptr || column->type.id != kGeometry ||
        constant.type != Operator::VALUE_CONSTANT)
      return {};
    const duck::Value& value = constant.Cast<duck::BoundConstantExpression>().value;
    Extent extent;
    if (!value.IsNull()) extent.Add(ParseWkb(duck::StringValue::Get(value)), column->type);
    const std::optional<Box> box = extent.ToBox();
    if (!box) return {};
    return {expr::IntersectsBox(*column, box->x.low, box->y.low, box->x.high, box->y.high)};
  }

  // The operands are a column and then constants.
  Translation ToPredicate(expr::Op op, const Operands& operands) const {
    const Field* column = ColumnOf(*operands.at(0));
    if (column == nullptr || !column->type.IsScalar()) return {};
    Values values;
    for (const duck::Expression* operand : std::span(operands).subspan(1)) {
      if (IsNull(values.emplace_back(ConstantOf(*operand, column->type)))) return {};
    }
    return PredicateOn(*column, op, std::move(values));
  }

  const Field* ColumnOf(const duck::Expression& expression) const {
    if (expression.type == Operator::BOUND_COLUMN_REF)
      return column_of(expression.Cast<duck::BoundColumnRefExpression>().binding);
    if (expression.type == Operator::OPERATOR_CAST &&
        expression.return_type == duck::LogicalType::GEOMETRY()) {
      const Field* shapes = ColumnOf(*expression.Cast<duck::BoundCastExpression>().child);
      return shapes != nullptr && shapes->type.id == kGeometry ? shapes : nullptr;
    }
    if (expression.type != Operator::BOUND_FUNCTION) return nullptr;
    const auto& call = expression.Cast<duck::BoundFunctionExpression>();
    if (call.function.name == kFieldCastName || call.function.name == kFieldTryCastName) {
      const Field* typed = ColumnOf(*call.children[0]);
      return typed != nullptr && typed->path ? typed : nullptr;
    }
    if (call.function.name != "struct_extract" && call.function.name != "struct_extract_at")
      return nullptr;
    const Field* parent = ColumnOf(*call.children[0]);
    if (parent == nullptr || parent->type.id != kStruct) return nullptr;
    return &parent->type.fields.at(call.bind_info->Cast<duck::StructExtractBindData>().index);
  }
};

class FilterSieve {
 public:
  FilterSieve(duck::ClientContext& context, std::shared_ptr<const duck::TableFilter> filter,
              const Type& type)
      : filter_(std::move(filter)),
        state_(duck::TableFilterState::Initialize(context, *filter_)),
        type_(ToDuckDb(type)) {}

  files::Picks Sift(const Column& column) {
    files::Picks passed;
    for (int64_t first = 0; first < column->length; first += STANDARD_VECTOR_SIZE) {
      const int64_t count = std::min<int64_t>(STANDARD_VECTOR_SIZE, column->length - first);
      duck::Vector vector(type_);
      importer_.Import(column, first, count, vector);
      duck::UnifiedVectorFormat values;
      vector.ToUnifiedFormat(count, values);
      duck::SelectionVector kept;
      duck::idx_t kept_count = count;
      duck::ColumnSegment::FilterSelection(kept, vector, values, *filter_, *state_, count,
                                           kept_count);
      passed.resize(passed.size() + kept_count);
      const std::span own = std::span(passed).last(kept_count);
      for (size_t i = 0; i < own.size(); ++i)
        own[i] = static_cast<int32_t>(first + kept.get_index(i));
    }
    // A union of filters gives the rows of one after those of the other.
    if (!std::ranges::is_sorted(passed)) std::ranges::sort(passed);
    return passed;
  }

 private:
  std::shared_ptr<const duck::TableFilter> filter_;
  duck::unique_ptr<duck::TableFilterState> state_;
  duck::LogicalType type_;
  ColumnImporter importer_;
};

}  // namespace

std::function<files::Sieve()> SieveMaker(duck::ClientContext& context, const TableFilters& filters,
                                         const Type& type) {
  const auto all = std::make_shared<duck::ConjunctionAndFilter>();
  for (const duck::TableFilter* filter : filters) all->child_filters.push_back(filter->Copy());
  return [&context, all, type] {
    return std::bind_front(&FilterSieve::Sift, std::make_shared<FilterSieve>(context, all, type));
  };
}

Translation Translate(const duck::Expression& condition, const ColumnOfReference& column_of) {
  return Translator{column_of}.Translate(condition);
}

Expr SplitFilter(const duck::TableFilter& filter, const Field& column, TableFilters& rest) {
  if (filter.filter_type == duck::TableFilterType::CONJUNCTION_AND) {
    std::vector<Expr> parts;
    for (const auto& part : filter.Cast<duck::ConjunctionAndFilter>().child_filters)
      parts.push_back(SplitFilter(*part, column, rest));
    return expr::Combine(kAnd, std::move(parts));
  }
  const duck::BoundColumnRefExpression reference(ToDuckDb(column.type), {0, 0});
  const Translation translation = Translate(*filter.ToExpression(reference),
                                            [&](const duck::ColumnBinding&) { return &column; });
  if (!translation.is_exact) rest.push_back(&filter);
  return translation.filter;
}

}  // namespace calve::sql
