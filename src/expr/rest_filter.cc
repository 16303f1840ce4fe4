#include "expr/expression.h"

#include <algorithm>
#include <map>
#include <span>

#include "base/json.h"
#include "format/schema/schema_json.h"

namespace calve::expr {
namespace {

using enum TypeId;

// The protocol's operators that calve represents as kIn or kNotIn.
const std::map<std::string, Op> kOtherOps = {
    {"eq", Op::kIn}, {"not-eq", Op::kNotIn}, {"is-nan", Op::kIn}, {"not-nan", Op::kNotIn}};

std::string NameOf(Op op) { return std::string(kOpNames[static_cast<size_t>(op)]); }

// Java reads a year only if it has four digits.
bool IsPortable(const Json& value, const Type& type) {
  if (type.id == kDate || type.id == kTimestamp || type.id == kTimestampTz) {
    const std::string text = value;
    return text.find('-') == 4 && IsDigit(text[0]);
  }
  return type.id == kBoolean || type.id == kInt || type.id == kLong || type.id == kString ||
         type.id == kDecimal;
}

// The protocol joins only two at a time, and a balanced tree stays shallow.
Json Joined(Op op, std::span<const Json> parts) {
  if (parts.size() == 1) return parts[0];
  return {{"type", NameOf(op)},
          {"left", Joined(op, parts.first(parts.size() / 2))},
          {"right", Joined(op, parts.subspan(parts.size() / 2))}};
}

// Java's server fails on "in" and "starts-with" where a partition's value is null, so they are sent
// as "eq" and "gt-eq". The result is `true` for a predicate that cannot be sent.
Json PredicateJson(const Expr& predicate, const Fields& columns) {
  constexpr size_t kMostValues = 200;
  const Op op = predicate.op;
  const Field* column = FindField(columns, predicate.field_id);
  if (column == nullptr || column->type != predicate.type || column->type.IsNested() ||
      column->type.IsEncoded() || Contains(column->name, '.') ||
      predicate.values.size() > kMostValues || op == Op::kNotStartsWith)
    return true;
  const std::string type = op == Op::kIn ? "eq"
                           : op == Op::kNotIn
                               ? "not-eq"
                               : NameOf(op == Op::kStartsWith ? Op::kGreaterEqual : op);
  const Json test = {{"type", type}, {"term", PathOf(columns, predicate.field_id)}};
  std::vector<Json> tests;
  for (const Value& value : predicate.values) {
    const Json literal = format::ToJson(value, predicate.type);
    if (!IsPortable(literal, predicate.type)) return true;
    tests.emplace_back(test)["value"] = literal;
  }
  return tests.empty() ? test : Joined(op == Op::kIn ? Op::kOr : Op::kAnd, tests);
}

Expr Parse(const Json& json, const Fields& columns, bool negates) {
  if (json.is_boolean()) return Constant(json != negates);
  const std::string type = json.at("type");
  if (type == "literal") return Parse(json.at("value"), columns, negates);
  if (type == "not") return Parse(json.at("child"), columns, !negates);
  const auto name_at = std::ranges::find(kOpNames, type);
  if (name_at == kOpNames.end() && !kOtherOps.contains(type))
    Fail(kUnsupported, "a filter has the unknown part '{}'", type);
  Op op =
      name_at != kOpNames.end() ? static_cast<Op>(name_at - kOpNames.begin()) : kOtherOps.at(type);
  if (negates) op = Negate({.op = op}).op;
  if (op == Op::kTrue || op == Op::kFalse) return Constant(op == Op::kTrue);
  if (op == Op::kAnd || op == Op::kOr) {
    return Combine(
        op, {Parse(json.at("left"), columns, negates), Parse(json.at("right"), columns, negates)});
  }
  const Json& term = json.at("term");
  if (!term.is_string() && term.at("type") != "reference")
    Fail(kUnsupported, "a filter is on a transform or other term that is not a column");
  const std::string name = term.is_string() ? term : term.at("term");
  const Field& column = ResolveColumn(columns, name, true);
  const bool is_prefix = op == Op::kStartsWith || op == Op::kNotStartsWith;
  if (is_prefix && column.type.id != kString && column.type.id != kBinary)
    Fail(kUnsupported, "the filter '{}' needs text, but '{}' is {}", type, name,
         ToString(column.type));
  Values values;
  const auto add = [&](const Json& value) {
    values.push_back(ValueFromJson(value.is_object() ? value.at("value") : value, column.type));
  };
  if (type.ends_with("-nan")) values.push_back(FromText("NaN", column.type));
  if (const Json* value = Find(json, "value")) add(*value);
  for (const Json& value : Items(json, "values")) add(value);
  const bool takes_one = op >= Op::kLess && op != Op::kIn && op != Op::kNotIn;
  if ((takes_one && values.size() != 1) || std::ranges::any_of(values, IsNull))
    Fail(kInvalid, "the filter '{}' on '{}' has no fitting value", type, name);
  return Predicate(op, column.id, column.type, std::move(values));
}

// Clients do not agree on how to write bytes, order UUIDs and NaN, or count a time's units.
bool IsAgreedOn(const Json& predicate, Op op, const Type& type) {
  if (op == Op::kIsNull || op == Op::kNotNull) return !type.IsNested();
  if (type.id == kFloat || type.id == kDouble)
    return op == Op::kIn || op == Op::kLess || op == Op::kLessEqual;
  if (type.id == kUuid) return op == Op::kIn;
  const Json& values = Items(predicate, "values");
  if (type.id == kTimestampNs || type.id == kTimestampTzNs)
    return Items(predicate, "value").is_string() || (!values.empty() && values[0].is_string());
  return type.IsScalar() && type.id != kBinary && type.id != kFixed;
}

Expr ParseInclusive(const Json& json, const Fields& columns, bool case_sensitive, bool negates) {
  const std::string type = json.is_boolean() ? "literal" : json.at("type");
  const auto part = [&](const char* name, bool is_negated) {
    return ParseInclusive(json.at(name), columns, case_sensitive, is_negated);
  };
  if (type == "literal" || type == "true" || type == "false") return Parse(json, columns, negates);
  if (type == "not") return part("child", !negates);
  if (type == "and" || type == "or") {
    return Combine((type == "and") != negates ? Op::kAnd : Op::kOr,
                   {part("left", negates), part("right", negates)});
  }
  const Json& term = Items(json, "term");
  if (!term.is_string() && Items(term, "type") != "reference") return Constant(true);
  const Json& name = term.is_string() ? term : Items(term, "term");
  if (!name.is_string()) return Constant(true);
  const Field& column = ResolveColumn(columns, name.get<std::string>(), case_sensitive);
  Json exact = json;
  exact["term"] = PathOf(columns, column.id);
  Expr predicate;
  try {
    predicate = Parse(exact, columns, negates);
  } catch (const Error&) {
    // A literal that the column cannot hold, such as 1.5 for a long, is for the client to judge.
    return Constant(true);
  }
  if (!predicate.IsPredicate() || !IsAgreedOn(json, predicate.op, column.type))
    return Constant(true);
  // In Java, a null is unequal to every value.
  if (predicate.op != Op::kNotIn && predicate.op != Op::kNotStartsWith) return predicate;
  return Combine(Op::kOr, {predicate, Predicate(Op::kIsNull, column.id, column.type)});
}

}  // namespace

Expr InclusiveFromRestFilter(const Json& json, const Fields& columns, bool case_sensitive) {
  return ParseInclusive(json, columns, case_sensitive, false);
}

Json ToRestFilter(const Expr& filter, const Fields& columns) {
  if (filter.IsConstant()) return filter.op == Op::kTrue;
  if (filter.IsPredicate()) return PredicateJson(filter, columns);
  std::vector<Json> parts;
  for (const Expr& child : filter.children) {
    Json part = ToRestFilter(child, columns);
    if (part == true && filter.op == Op::kOr) return true;
    if (part != true) parts.push_back(std::move(part));
  }
  return parts.empty() ? Json(true) : Joined(filter.op, parts);
}

Expr FromRestFilter(const Json& json, const Fields& columns) { return Parse(json, columns, false); }

}  // namespace calve::expr
