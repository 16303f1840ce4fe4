#include "sql/duckdb/pushdown.h"

#include <map>

#include "base/json.h"

namespace calve::sql {
namespace {

using enum expr::Op;
using enum TypeId;

// Each comparison's operator, and the operator that holds when its sides are exchanged.
const std::map<std::string, std::pair<expr::Op, expr::Op>> kComparisons = {
    {"COMPARE_EQUAL", {kIn, kIn}},
    {"COMPARE_NOTEQUAL", {kNotIn, kNotIn}},
    {"COMPARE_LESSTHAN", {kLess, kGreater}},
    {"COMPARE_GREATERTHAN", {kGreater, kLess}},
    {"COMPARE_LESSTHANOREQUALTO", {kLessEqual, kGreaterEqual}},
    {"COMPARE_GREATERTHANOREQUALTO", {kGreaterEqual, kLessEqual}}};

Int128 WholeNumber(const Json& value) {
  if (!value.is_object()) return value.get<int64_t>();
  return (Int128{value.at("upper").get<int64_t>()} << 64) + value.at("lower").get<uint64_t>();
}

// Returns the value of a constant, or null for any other expression. DuckDB casts both sides of a
// comparison to one type, so a constant that is compared with a bare column has the column's type.
Value ConstantOf(const Json& expression, const Type& type) {
  const Json* value =
      expression.at("type") == "VALUE_CONSTANT" ? Find(expression.at("value"), "value") : nullptr;
  if (value == nullptr) return {};
  if (type.id == kBoolean) return value->get<bool>();
  if (type.id == kString) return value->get<std::string>();
  if (type.id == kUuid) return BigEndianBytes(WholeNumber(*value) ^ (Int128{1} << 127), 16);
  if (type.id == kFloat) return value->is_number() ? double{value->get<float>()} : Value{};
  if (type.id == kDouble) return value->is_number() ? value->get<double>() : Value{};
  return type.id < kString ? FromInteger(WholeNumber(*value), type) : Value{};
}

// Translates the filter above one scan. What it does not understand counts as true.
class Translator {
 public:
  Translator(const Json& scan, const Fields& columns) : scan_(scan), columns_(columns) {}

  Expr TranslateAll(expr::Op op, const Json& expressions) const {
    std::vector<Expr> parts;
    for (const Json& expression : expressions) parts.push_back(Translate(expression));
    return expr::CombineLists(op, std::move(parts));
  }

 private:
  Expr Translate(const Json& expression) const {
    const std::string kind = expression.at("type");
    const Json& children = Items(expression, "children");
    if (kind == "CONJUNCTION_AND" || kind == "CONJUNCTION_OR")
      return TranslateAll(kind.ends_with("AND") ? kAnd : kOr, children);
    if (const auto found = kComparisons.find(kind); found != kComparisons.end()) {
      const auto [op, mirrored] = found->second;
      const Json& left = expression.at("left");
      const Json& right = expression.at("right");
      return ColumnOf(left) != nullptr ? ToPredicate(op, Json::array({left, right}))
                                       : ToPredicate(mirrored, Json::array({right, left}));
    }
    if (kind == "COMPARE_BETWEEN") {
      const auto side = [&](const std::string& name, expr::Op inclusive, expr::Op exclusive) {
        return ToPredicate(expression.value(name + "_inclusive", false) ? inclusive : exclusive,
                           Json::array({expression.at("input"), expression.at(name)}));
      };
      return expr::Combine(
          kAnd, {side("lower", kGreaterEqual, kGreater), side("upper", kLessEqual, kLess)});
    }
    if (kind == "COMPARE_IN") return ToPredicate(kIn, children);
    if (kind == "COMPARE_NOT_IN") return ToPredicate(kNotIn, children);
    if (kind == "OPERATOR_IS_NULL") return ToPredicate(kIsNull, children);
    if (kind == "OPERATOR_IS_NOT_NULL") return ToPredicate(kNotNull, children);
    const std::string function = kind == "BOUND_FUNCTION" ? expression.value("name", "") : "";
    if (function == "prefix" || function == "starts_with")
      return ToPredicate(kStartsWith, children);
    const bool negated = kind == "OPERATOR_NOT";
    const Field* flag = ColumnOf(negated ? children.at(0) : expression);
    return flag != nullptr && flag->type.id == kBoolean
               ? expr::Predicate(kIn, flag->id, flag->type, {!negated})
               : expr::Constant(true);
  }

  // The operands are a column and then constants.
  Expr ToPredicate(expr::Op op, const Json& operands) const {
    const Field* column = ColumnOf(operands.at(0));
    if (column == nullptr || column->type.id > kBinary) return expr::Constant(true);
    Values values;
    for (size_t i = 1; i < operands.size(); ++i) {
      values.push_back(ConstantOf(operands[i], column->type));
      if (IsNull(values.back())) return expr::Constant(true);
    }
    return expr::Predicate(op, column->id, column->type, std::move(values));
  }

  const Field* ColumnOf(const Json& expression) const {
    if (expression.at("type") == "BOUND_REF") {
      size_t slot = expression.value("index", 0);
      if (const Json& projected = Items(scan_, "projection_ids"); !projected.empty())
        slot = projected.at(slot);
      const Json& read = scan_.at("column_indexes").at(slot);
      const auto index = read.value("index", size_t{0});
      return index < columns_.size() && read.value("index_type", "") != "PUSHDOWN_EXTRACT"
                 ? &columns_[index]
                 : nullptr;
    }
    if (expression.at("type") != "BOUND_FUNCTION" ||
        expression.value("name", "") != "struct_extract")
      return nullptr;
    const Field* parent = ColumnOf(expression.at("children").at(0));
    const Value name = ConstantOf(expression.at("children").at(1), Primitive(kString));
    if (parent == nullptr || IsNull(name)) return nullptr;
    const Field* match = nullptr;
    for (const Field& child : parent->type.fields) {
      if (!EqualsIgnoringCase(child.name, std::get<std::string>(name))) continue;
      if (std::exchange(match, &child) != nullptr) return nullptr;
    }
    return match;
  }

  const Json& scan_;
  const Fields& columns_;
};

void FindScans(const Json& node, const Json* parent, const std::string& function,
               const Fields& columns, std::vector<Expr>& filters) {
  if (node.at("type") == "LOGICAL_GET" && node.value("name", "") == function) {
    const bool filtered = parent != nullptr && parent->at("type") == "LOGICAL_FILTER";
    filters.push_back(
        filtered ? Translator(node, columns).TranslateAll(kAnd, Items(*parent, "expressions"))
                 : expr::Constant(true));
  }
  for (const Json& child : Items(node, "children"))
    FindScans(child, &node, function, columns, filters);
}

}  // namespace

Expr FilterInPlan(const Json& plan, const std::string& function, const Fields& columns) {
  std::vector<Expr> filters;
  try {
    for (const Json& root : Items(plan, "plans"))
      FindScans(root, nullptr, function, columns, filters);
  } catch (const Json::exception&) {
    return expr::Constant(true);  // A plan of another shape only costs speed.
  }
  return filters.empty() ? expr::Constant(true) : expr::Combine(kOr, std::move(filters));
}

}  // namespace calve::sql
