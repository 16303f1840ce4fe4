#include "columns/variant/json.h"

#include <cmath>

#include "columns/typing/typing.h"

namespace calve::columns {
namespace {

void Require(bool is_json) {
  if (!is_json) throw simdjson::simdjson_error(simdjson::INCORRECT_TYPE);
}

// simdjson also refuses valid numbers that are too large for it.
bool IsJsonNumber(std::string_view token) {
  const std::string_view digits = token.substr(token.starts_with('-') ? 1 : 0);
  const size_t point = digits.find('.');
  return ParseScaled(token, 0) && IsDigit(digits[0]) &&
         !(digits[0] == '0' && digits.size() > 1 && IsDigit(digits[1])) &&
         (point == std::string_view::npos ||
          (point + 1 < digits.size() && IsDigit(digits[point + 1])));
}

void AddExactly(std::string_view token, VariantBuilder& out) {
  Digits digits;
  digits.Add(token);
  const bool is_whole = token.find_first_of(".eE") == std::string_view::npos;
  if (const Value near = is_whole ? Value() : FitNumber(token, Primitive(TypeId::kDouble));
      !IsNull(near))
    return out.AddDouble(std::get<double>(near));
  if (!digits.FitDecimal()) return out.AddString(token);
  const Type type = digits.ToDecimal();
  out.AddDecimal(std::get<Int128>(FromText(token, type)), digits.whole + type.scale, type.scale);
}

void AddNumber(simdjson::ondemand::value json, std::string_view token, VariantBuilder& out) {
  simdjson::ondemand::number number;
  if (json.get_number().get(number) == simdjson::SUCCESS) {
    if (token == "-0") return out.AddDouble(-0.0);
    if (number.is_int64()) return out.AddLong(number.get_int64());
    // A normal double keeps any 15 digits.
    if (number.is_double() && token.size() <= 15 && std::isnormal(number.get_double()))
      return out.AddDouble(number.get_double());
  } else if (token == "NaN" || token == "Infinity" || token == "-Infinity") {
    return out.AddDouble(ParseNumber<double>(token).value());
  }
  Require(IsJsonNumber(token));
  AddExactly(token, out);
}

}  // namespace

void AddJson(simdjson::ondemand::value json, VariantBuilder& out) {
  std::string_view token = json.raw_json_token();
  while (token.size() > 1 && IsSpace(token.back())) token.remove_suffix(1);
  Require(!token.empty());
  if (token[0] == '{') {
    out.Begin();
    for (simdjson::ondemand::field member : json.get_object()) {
      out.Key(member.unescaped_key());
      AddJson(member.value(), out);
    }
    out.EndObject();
  } else if (token[0] == '[') {
    out.Begin();
    for (auto item : json.get_array()) {
      out.Item();
      AddJson(item.value(), out);
    }
    out.EndArray();
  } else if (token[0] == '"') {
    out.AddString(json.get_string());
  } else if (token == "null") {
    out.AddNull();
  } else if (token == "true" || token == "false") {
    out.AddBoolean(token == "true");
  } else {
    AddNumber(json, token, out);
  }
}

bool AddJson(std::string_view text, VariantBuilder& out) {
  // The parser gives a scalar as a value only within an array or object.
  thread_local simdjson::ondemand::parser parser;
  std::string wrapped;
  wrapped.reserve(text.size() + 2 + simdjson::SIMDJSON_PADDING);
  wrapped.append("[").append(text) += ']';
  try {
    simdjson::ondemand::document document = parser.iterate(wrapped);
    int values = 0;
    for (auto item : document.get_array()) {
      if (++values == 1) AddJson(item.value(), out);
    }
    return values == 1 && document.at_end() && !out.repeated_key();
  } catch (const simdjson::simdjson_error&) {
    return false;
  }
}

}  // namespace calve::columns
