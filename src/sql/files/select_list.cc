#include "sql/files/select_list.h"

#include <algorithm>

#include "sql/files/from_clause.h"

namespace calve::sql {
namespace {

using Tokens = std::vector<Token>;

// Whether this token names a column of a result: "x AS name", "f(x) name" or "name: x".
bool IsAlias(const Tokens& tokens, size_t at) {
  if (at == 0 || !tokens[at].IsName()) return false;
  const Token& before = tokens[at - 1];
  if (before.Is("as") || (tokens[at + 1].Is(":") && !tokens[at + 2].Is(":"))) return true;
  const bool ends_value = before.IsName()
                              ? !IsAny(before, {"select", "distinct", "all", "by"})
                              : IsAny(before, {")", "]", "}"}) || before.kind == Token::kNumber ||
                                    before.kind == Token::kString;
  return ends_value && IsAny(tokens[at + 1], {",", "from"});
}

// Whether this token starts an alias that renames columns by their positions, as in "t (a, b)".
bool StartsColumnAliases(const Tokens& tokens, const std::vector<SyntaxRole>& roles, size_t at) {
  return at > 0 &&
         (roles[at - 1] == SyntaxRole::kTable || IsAny(tokens[at - 1], {")", "as", "with"})) &&
         tokens[at].IsName() && tokens[at + 1].Is("(") && tokens[at + 2].IsName() &&
         !IsAny(tokens[at], {"over", "filter", "where", "and", "or", "in", "on", "using", "as"});
}

}  // namespace

SelectList::SelectList(const std::string& query, const std::vector<FileCall>& calls) {
  std::vector<Token> tokens = Tokenize(query);
  // Each call becomes one token.
  std::erase_if(tokens, [&](const Token& token) {
    return std::ranges::any_of(calls, [&](const FileCall& call) {
      return token.begin > call.begin && token.begin < call.end;
    });
  });
  const std::vector<SyntaxRole> roles = RolesOf(tokens);
  has_one_source_ = calls.size() == 1 && std::ranges::count(roles, SyntaxRole::kTable) == 1;
  is_plain_ = has_one_source_;
  const auto ends_item = [&](size_t at) {
    return tokens[at].kind == Token::kEnd || IsAny(tokens[at], {",", "from"});
  };
  bool is_in_list = false;
  bool has_positions = false;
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
        if (!EqualsIgnoringCase(next.text, tokens[last].text))
          defined_.insert(Lower(tokens[last].text));
        i = last;
        continue;
      }
    }
    if (roles[i] == SyntaxRole::kTable && !calls.empty() && token.begin == calls[0].begin) continue;
    is_plain_ = is_plain_ && token.Is("from");
    if (token.IsName()) mentioned_.insert(Lower(token.text));
    if (IsAlias(tokens, i)) defined_.insert(Lower(token.text));
    has_positions = has_positions || token.Is("by");
    const bool is_union =
        token.Is("union") && !next.Is("by") && !(next.Is("all") && tokens[i + 2].Is("by"));
    if (token.Is("union")) has_one_source_ = false;
    // These constructs use columns without naming them.
    looks_at_all_ = looks_at_all_ ||
                    IsAny(token, {"columns", "distinct", "#", "natural", "pivot", "unpivot",
                                  "summarize", "intersect", "except"}) ||
                    is_union || StartsColumnAliases(tokens, roles, i) ||
                    (token.Is("by") && next.Is("all")) ||
                    (has_positions && IsAny(token, {"by", ","}) && next.kind == Token::kNumber);
  }
  if (items_.empty()) items_.emplace_back("*", "*");
}

std::string SelectList::ResultNameOf(const std::string& column) const {
  if (looks_at_all_) return "";
  std::string name = Defines(column) ? "" : column;
  for (const auto& [item, result_name] : items_) {
    if (EqualsIgnoringCase(item, column)) name = result_name;
  }
  return mentioned_.contains(Lower(column)) || mentioned_.contains(Lower(name)) ? "" : name;
}

}  // namespace calve::sql
