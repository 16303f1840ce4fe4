#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "base/properties.h"

namespace calve {

// For small documents. Headers that only name the type include "base/json_fwd.h".
using Json = nlohmann::json;

// Refuses documents nested so deeply that walking them would overflow the stack.
Json ParseJson(std::string_view text);
// For a server's reply, which may be anything: an empty object unless it is one.
Json ParseObjectOrNothing(std::string_view text);
std::string ToString(const Json& json);

// A member that is neither missing nor null, else nullptr.
const Json* Find(const Json& object, std::string_view key);

template <class T>
std::optional<T> Optional(const Json& object, std::string_view key) {
  const Json* member = Find(object, key);
  return member != nullptr ? std::optional(member->get<T>()) : std::nullopt;
}

// A member that is an array or object; an empty one if it is missing or null.
const Json& Items(const Json& object, std::string_view key);

// An object's members as text, also those that are numbers or booleans.
Properties ToProperties(const Json& object);

}  // namespace calve
