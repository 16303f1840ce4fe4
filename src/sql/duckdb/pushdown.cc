#include "sql/duckdb/pushdown.h"

#include <map>

#include "base/json.h"

namespace calve::sql {
namespace {

using enum TypeId;

const std::map<std::string, std::pair<expr::Op, expr::Op>> kComparisons =
    {  // And with the sides exchanged.
        {"COMPARE_EQUAL", {expr::Op::kIn, expr::Op::kIn}},
        {"COMPARE_NOTEQUAL", {expr::Op::kNotIn, expr::Op::kNotIn}},
        {"COMPARE_LESSTHAN", {expr::Op::kLess, expr::Op::kGreater}},
        {"COMPARE_GREATERTHAN", {expr::Op::kGreater, expr::Op::kLess}},
        {"COMPARE_LESSTHANOREQUALTO", {expr::Op::kLessEqual, expr::Op::kGreaterEqual}},
        {"COMPARE_GREATERTHANOREQUALTO", {expr::Op::kGreaterEqual, expr::Op::kLessEqual}}};

Int128 WholeNumber(const Json& value) {
  if (!value.is_object()) return value.get<int64_t>();
  return (Int128{value.at("upper").get<int64_t>()} << 64) + value.at("lower").get<uint64_t>();
}

// DuckDB casts both sides of a comparison to one type, so a constant that meets a bare column has
// that column's type. Null for anything else.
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

  Expr All(expr::Op op, const Json& expressions) const {
    std::vector<Expr> parts;
    for (const Json& expression : expressions) parts.push_back(Translate(expression));
    return expr::CombineLists(op, std::move(parts));
  }

 private:
  Expr Translate(const Json& expression) const {
    const std::string kind = expression.at("type");
    const Json& children = Items(expression, "children");
    if (kind == "CONJUNCTION_AND" || kind == "CONJUNCTION_OR")
      return All(kind.ends_with("AND") ? expr::Op::kAnd : expr::Op::kOr, children);
    if (const auto found = kComparisons.find(kind); found != kComparisons.end()) {
      const bool mirrored = ColumnOf(expression.at("left")) == nullptr;
      return mirrored ? Test(found->second.second,
                             Json::array({expression.at("right"), expression.at("left")}))
                      : Test(found->second.first,
                             Json::array({expression.at("left"), expression.at("right")}));
    }
    if (kind == "COMPARE_BETWEEN") {
      const auto side = [&](const std::string& name, expr::Op inclusive, expr::Op exclusive) {
        return Test(expression.value(name + "_inclusive", false) ? inclusive : exclusive,
                    Json::array({expression.at("input"), expression.at(name)}));
      };
      return expr::Combine(expr::Op::kAnd,
                           {side("lower", expr::Op::kGreaterEqual, expr::Op::kGreater),
                            side("upper", expr::Op::kLessEqual, expr::Op::kLess)});
    }
    if (kind == "COMPARE_IN") return Test(expr::Op::kIn, children);
    if (kind == "COMPARE_NOT_IN") return Test(expr::Op::kNotIn, children);
    if (kind == "OPERATOR_IS_NULL") return Test(expr::Op::kIsNull, children);
    if (kind == "OPERATOR_IS_NOT_NULL") return Test(expr::Op::kNotNull, children);
    const std::string function = kind == "BOUND_FUNCTION" ? expression.value("name", "") : "";
    if (function == "prefix" || function == "starts_with")
      return Test(expr::Op::kStartsWith, children);
    const bool negated = kind == "OPERATOR_NOT";
    const Field* flag = ColumnOf(negated ? children.at(0) : expression);
    return flag != nullptr && flag->type.id == kBoolean
               ? expr::Predicate(expr::Op::kIn, flag->id, flag->type, {!negated})
               : expr::Constant(true);
  }

  // The operands are a column and then constants.
  Expr Test(expr::Op op, const Json& operands) const {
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
        filtered ? Translator(node, columns).All(expr::Op::kAnd, Items(*parent, "expressions"))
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
  return filters.empty() ? expr::Constant(true) : expr::Combine(expr::Op::kOr, std::move(filters));
}

}  // namespace calve::sql
