#include "sql/duckdb/select_list.h"

#include <algorithm>

#include "sql/duckdb/from_clause.h"

namespace calve {

SelectList::SelectList(const std::string& query, const std::vector<FileCall>& calls) {
  std::vector<Token> tokens = Tokenize(query);
  // Each call becomes one token.
  std::erase_if(tokens, [&](const Token& token) {
    return std::ranges::any_of(calls, [&](const FileCall& call) {
      return token.begin > call.begin && token.begin < call.end;
    });
  });
  const std::vector<Role> roles = RolesOf(tokens);
  has_one_source_ = calls.size() == 1 && std::ranges::count(roles, Role::kTable) == 1;
  is_plain_ = has_one_source_;
  const auto ends_item = [&](size_t at) {
    return tokens[at].kind == Token::kEnd || IsAny(tokens[at], {",", "from"});
  };
  bool is_in_list = false;
  int depth = 0;
  for (size_t i = 0; i + 1 < tokens.size(); ++i) {
    const Token& token = tokens[i];
    depth += int{IsAny(token, {"(", "[", "{"})} - int{IsAny(token, {")", "]", "}"})};
    if (depth == 0 &&
        IsAny(token, {"select", "from", "where", "group", "order", "qualify", "window"}))
      is_in_list = token.Is("select");
    const bool starts_item = is_in_list && depth == 0 && IsAny(token, {"select", ","});
    const Token& next = tokens[i + 1];
    if (starts_item && (next.Is("*") || next.IsName())) {
      const bool is_renamed = tokens[i + 2].Is("as") && tokens[i + 3].IsName();
      const size_t last = i + (is_renamed ? 3 : 1);
      if (ends_item(last + 1)) {
        items_.emplace_back(next.text, tokens[last].text);
        i = last;
        continue;
      }
    }
    if (roles[i] == Role::kTable && token.begin == calls.at(0).begin) continue;
    is_plain_ = is_plain_ && token.Is("from");
    if (token.IsName()) mentioned_.insert(Lower(token.text));
    if (token.Is("as")) defined_.insert(Lower(next.text));
    // These use columns without naming them.
    looks_at_all_ = looks_at_all_ ||
                    IsAny(token, {"columns", "distinct", "#", "natural", "pivot", "unpivot",
                                  "summarize", "intersect"}) ||
                    (token.Is("by") && (next.Is("all") || next.kind == Token::kNumber));
  }
  if (items_.empty()) items_.emplace_back("*", "*");
}

std::string SelectList::ResultNameOf(const std::string& column) const {
  if (looks_at_all_) return "";
  std::string name = column;
  for (const auto& [item, result_name] : items_) {
    if (EqualsIgnoringCase(item, column)) name = result_name;
  }
  return mentioned_.contains(Lower(column)) || mentioned_.contains(Lower(name)) ? "" : name;
}

}  // namespace calve
