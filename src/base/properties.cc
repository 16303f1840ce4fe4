#include "base/properties.h"

#include <cstdlib>

#include "base/fail.h"
#include "base/text.h"

namespace calve::inline base {

std::string GetText(const Properties& properties, std::string_view key, std::string_view fallback) {
  const auto found = properties.find(key);
  return found == properties.end() ? std::string(fallback) : found->second;
}

int64_t GetInteger(const Properties& properties, std::string_view key, int64_t fallback) {
  const std::string text = GetText(properties, key);
  if (text.empty()) return fallback;
  if (const auto number = ParseNumber<int64_t>(Trim(text))) return *number;
  Fail(kInvalid, "the property {} must be a whole number, not '{}'", key, text);
}

bool GetFlag(const Properties& properties, std::string_view key, bool fallback) {
  const std::string text = Lower(GetText(properties, key));
  if (text.empty()) return fallback;
  if (text == "true" || text == "false") return text == "true";
  Fail(kInvalid, "the property {} must be true or false, not '{}'", key, text);
}

std::string GetVariable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

Properties Overlay(const Properties& base, Properties overrides) {
  overrides.insert(base.begin(), base.end());
  return overrides;
}

}  // namespace calve::inline base
