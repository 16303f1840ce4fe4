#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "base/json_fwd.h"
#include "base/properties.h"

// JSON as a tree, for small documents. Headers that only name the type include "base/json_fwd.h".
namespace calve::inline base {

// Refuses documents nested so deeply that walking them would overflow the stack.
Json ParseJson(std::string_view text);
// Returns an empty object unless `text` is a JSON object. It suits a server's unchecked reply.
Json ParseObjectOrEmpty(std::string_view text);
std::string SerializeJson(const Json& json);

// Returns a member, or nullptr if it is missing or null.
const Json* Find(const Json& object, std::string_view key);

template <class T>
std::optional<T> Optional(const Json& object, std::string_view key) {
  const Json* member = Find(object, key);
  return member != nullptr ? std::optional(member->get<T>()) : std::nullopt;
}

// Throws one of Json's exceptions unless the member is there, and is a T.
template <class T>
void RequireMember(const Json& object, std::string_view key) {
  object.at(key).get<T>();
}

// Returns a member to loop over. A missing member gives null, which has no items.
const Json& Items(const Json& object, std::string_view key);

// An object's members as text, also those that are numbers or booleans.
Properties ToProperties(const Json& object);

// Fails if `json` is a number outside [-limit, limit).
void CheckWithin(const Json& json, double limit);

}  // namespace calve::inline base

// Checks the range of integers, which the library would otherwise cast with silent overflow.
template <class T>
  requires std::same_as<T, int> || std::same_as<T, int64_t>
struct nlohmann::adl_serializer<T, void> {
  static void to_json(auto& json, T number) { nlohmann::to_json(json, number); }
  static void from_json(const calve::Json& json, T& number) {
    // Some writers' ids are unsigned, and wrap around in their manifests too.
    if (sizeof(T) < sizeof(int64_t) || json.is_number_float())
      calve::CheckWithin(json, -static_cast<double>(std::numeric_limits<T>::min()));
    nlohmann::from_json(json, number);
  }
};
