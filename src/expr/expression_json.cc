#include <algorithm>

#include "base/json.h"
#include "expr/expression.h"

namespace calve::expr {
namespace {

// In the order of Literal::Kind.
constexpr std::array<std::string_view, 6> kLiteralKinds = {"boolean", "number", "string",
                                                           "bytes",   "nanos",  "nan"};

template <class Enum>
Enum Named(const auto& names, const std::string& name) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) Fail(kInvalid, "a filter has the unknown part '{}'", name);
  return static_cast<Enum>(found - names.begin());
}

std::string Unhex(const Json& text) { return FromHex(text.get<std::string>()).value_or(""); }

}  // namespace

Filter FilterFromJson(const Json& json) {
  if (json.is_string()) return ParseFilter(json.get<std::string>());
  if (json.at("op") == "not") return Negate(FilterFromJson(json.at("children").at(0)));
  Filter filter{.op = Named<Op>(kOpNames, json.at("op")), .column = json.value("column", "")};
  for (const Json& child : Items(json, "children"))
    filter.children.push_back(FilterFromJson(child));
  for (const Json& literal : Items(json, "literals")) {
    const auto kind = Named<Literal::Kind>(kLiteralKinds, literal.at(0));
    filter.literals.push_back(
        {kind, kind == Literal::kBytes ? Unhex(literal.at(1)) : literal.at(1).get<std::string>()});
  }
  return filter;
}

Json ToJson(const Filter& filter) {
  Json json = {{"op", kOpNames[static_cast<size_t>(filter.op)]}, {"column", filter.column}};
  for (const Filter& child : filter.children) json["children"].push_back(ToJson(child));
  for (const auto& [kind, text] : filter.literals) {
    json["literals"].push_back(
        Json::array({kLiteralKinds[kind], kind == Literal::kBytes ? ToHex(text) : text}));
  }
  return json;
}

Json ToJson(const Expr& expr) {
  Json json = {{"op", kOpNames[static_cast<size_t>(expr.op)]}, {"id", expr.field_id}};
  if (!expr.values.empty()) json["type"] = ToString(expr.type);
  for (const Value& value : expr.values) json["values"].push_back(ToHex(ToBytes(value, expr.type)));
  for (const Expr& child : expr.children) json["children"].push_back(ToJson(child));
  return json;
}

Expr ExprFromJson(const Json& json) {
  Expr expr{.op = Named<Op>(kOpNames, json.at("op")),
            .field_id = json.at("id"),
            .type = ParsePrimitive(json.value("type", "unknown"))};
  Values values;
  for (const Json& value : Items(json, "values"))
    values.push_back(FromBytes(Unhex(value), expr.type));
  expr.values = SortedValues(std::move(values));
  for (const Json& child : Items(json, "children")) expr.children.push_back(ExprFromJson(child));
  return expr;
}

}  // namespace calve::expr
