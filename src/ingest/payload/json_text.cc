#include "ingest/payload/json_text.h"

#include "base/json.h"
#include "input/json/row_parser.h"

namespace calve::ingest {
namespace {

// Takes the first value, and the comma, colon or bracket after it.
std::string_view TakeValue(std::string_view& rest) {
  size_t size = 1;
  if (rest[0] == '{' || rest[0] == '[') {
    size = input::FirstValue(rest).size();
  } else if (rest[0] == '"') {
    while (rest[size] != '"') size += rest[size] == '\\' ? 2 : 1;
    ++size;
  } else {
    size = rest.find_first_of(",]}");
  }
  const std::string_view value = rest.substr(0, size);
  rest.remove_prefix(size + 1);
  return value;
}

std::string_view ContentsAfter(char start, std::string_view value, std::string_view kind) {
  if (!value.starts_with(start))
    Fail(kInvalid, "expected {}, but found {}", kind,
         value.empty() ? "nothing" : columns::Excerpt(value));
  return value.substr(1);
}

}  // namespace

Strings ObjectsIn(std::string_view json) {
  Strings objects;
  input::ForEachRowText(json, {},
                        [&](std::string_view row, const Strings&) { objects.emplace_back(row); });
  return objects;
}

Members MembersOf(std::string_view object) {
  Members members;
  for (std::string_view rest = ContentsAfter('{', object, "an object"); rest.size() > 1;) {
    const std::string_view name = TakeValue(rest);
    members.emplace_back(name, TakeValue(rest));
  }
  return members;
}

std::vector<std::string_view> ItemsOf(std::string_view array) {
  std::vector<std::string_view> items;
  for (std::string_view rest = ContentsAfter('[', array, "an array"); rest.size() > 1;)
    items.push_back(TakeValue(rest));
  return items;
}

std::string_view ValueOf(const Members& members, std::string_view name) {
  for (const auto& [own, value] : members) {
    if (Contains(own, '\\') ? Unquote(own) == name : own.substr(1, own.size() - 2) == name)
      return value;
  }
  return "";
}

std::string Unquote(std::string_view value) {
  const std::string_view text = ContentsAfter('"', value, "a string");
  if (Contains(text, '\\')) return ParseJson(value).get<std::string>();
  return std::string(text.substr(0, text.size() - 1));
}

void AddMember(std::string& object, std::string_view quoted_name, std::string_view value) {
  if (object.back() != '{') object += ',';
  object.append(quoted_name).append(":").append(value);
}

void AddItem(std::string& array, std::string_view value) {
  if (array.back() != '[') array += ',';
  array += value;
}

}  // namespace calve::ingest
