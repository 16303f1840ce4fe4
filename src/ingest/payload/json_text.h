#pragma once

#include "base/text.h"

// Takes JSON apart as text, so that no number loses a digit on the way. Apart from the first, these
// functions need valid JSON without white space between its tokens.
namespace calve::ingest {

// Checks an object, an array of them or JSON Lines, and returns each object without white space.
Strings ObjectsIn(std::string_view json);

// Names and values, both as they are written, so that a name has its quotes.
using Members = std::vector<std::pair<std::string_view, std::string_view>>;
// These two fail as kInvalid for any other kind of value.
Members MembersOf(std::string_view object);
std::vector<std::string_view> ItemsOf(std::string_view array);
// Returns "" if there is no such member.
std::string_view ValueOf(const Members& members, std::string_view name);

// Returns a string's text. Fails as kInvalid for any other value.
std::string Unquote(std::string_view value);
// Adds a member or an item to the text of an object or array that is not closed yet.
void AddMember(std::string& object, std::string_view quoted_name, std::string_view value);
void AddItem(std::string& array, std::string_view value);

}  // namespace calve::ingest
