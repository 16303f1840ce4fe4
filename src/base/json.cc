#include "base/json.h"

#include "base/fail.h"

namespace calve::inline base {
namespace {

constexpr int kMostDepth = 1000;

void CheckDepth(std::string_view text) {
  int depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '\\') ++i;
    if (c == '"') in_string = !in_string;
    if (in_string) continue;
    if (c == ']' || c == '}') --depth;
    if ((c == '[' || c == '{') && ++depth > kMostDepth) {
      Fail(kInvalid, "JSON is nested more than {} levels deep", kMostDepth);
    }
  }
}

}  // namespace

Json ParseJson(std::string_view text) {
  CheckDepth(text);
  try {
    return Json::parse(text);
  } catch (const Json::parse_error& error) {
    // The library's message quotes the text, which may hold a secret.
    Fail(kInvalid, "not valid JSON at byte {}", error.byte);
  } catch (const Json::out_of_range&) {
    Fail(kInvalid, "JSON has a number beyond the range of a double");
  }
}

Json ParseObjectOrEmpty(std::string_view text) {
  try {
    Json json = ParseJson(text);
    return json.is_object() ? json : Json::object();
  } catch (const Error&) {
    return Json::object();
  }
}

std::string SerializeJson(const Json& json) {
  try {
    return json.dump();
  } catch (const Json::type_error&) {
    Fail(kInvalid, "a name or property is not valid UTF-8");
  }
}

const Json* Find(const Json& object, std::string_view key) {
  const auto found = object.find(key);
  return found == object.end() || found->is_null() ? nullptr : &*found;
}

const Json& Items(const Json& object, std::string_view key) {
  static const Json kNone;
  const Json* member = Find(object, key);
  return member != nullptr ? *member : kNone;
}

void CheckWithin(const Json& json, double limit) {
  if (json.is_number() && (json.get<double>() < -limit || json.get<double>() >= limit))
    Fail(kInvalid, "the number {} is too large for its field", json.dump());
}

Properties ToProperties(const Json& object) {
  Properties properties;
  for (const auto& [key, value] : object.items()) {
    if (!value.is_null())
      properties[key] = value.is_string() ? value.get<std::string>() : value.dump();
  }
  return properties;
}

}  // namespace calve::inline base
