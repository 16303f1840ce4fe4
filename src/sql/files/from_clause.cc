#include "sql/files/from_clause.h"

#include <algorithm>

namespace calve::sql {
namespace {

// The kind of clause that the tokens within one pair of brackets have reached.
enum class Clause { kOther, kFrom, kArguments, kExtract };

}  // namespace

bool IsAny(const Token& token, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return token.Is(word); });
}

std::vector<SyntaxRole> RolesOf(const std::vector<Token>& tokens) {
  std::vector<SyntaxRole> roles(tokens.size(), SyntaxRole::kOther);
  std::vector<Clause> open = {Clause::kOther};
  for (size_t i = 1; i < tokens.size(); ++i) {
    const Token& before = tokens[i - 1];
    const bool is_from = before.Is("from") && open.back() != Clause::kExtract &&
                         (i < 2 || !tokens[i - 2].Is("distinct"));
    if (IsAny(before, {"(", "[", "{"})) {
      const bool is_call = i > 1 && roles[i - 2] == SyntaxRole::kTable && tokens[i - 2].IsName();
      open.push_back(is_call || open.back() == Clause::kArguments ? Clause::kArguments
                                                                  : Clause::kOther);
      // These functions have a FROM of their own.
      if (open.back() == Clause::kOther && i > 1 &&
          IsAny(tokens[i - 2], {"extract", "overlay", "substring", "trim"}))
        open.back() = Clause::kExtract;
    } else if (IsAny(before, {")", "]", "}"}) && open.size() > 1) {
      open.pop_back();
    } else if (is_from) {
      open.back() = Clause::kFrom;
    } else if (IsAny(before, {"select", "values", "group", "order", "window", "returning"})) {
      open.back() = Clause::kOther;
    }
    // A table may also follow its alias and a colon, or a bracket around a join.
    const bool follows_table = (before.Is("(") && roles[i - 1] == SyntaxRole::kTable &&
                                !IsAny(tokens[i], {"select", "from", "with", "values"})) ||
                               (before.Is(":") && i > 1 && roles[i - 2] == SyntaxRole::kTable);
    const bool is_dotted = i + 1 < tokens.size() && tokens[i].IsName() && tokens[i + 1].Is(".");
    const bool is_defined = before.Is("table") && i > 1 &&
                            IsAny(tokens[i - 2], {"alter", "create", "drop", "on", "replace",
                                                  "temp", "temporary", "truncate"});
    const bool is_shown =
        (IsAny(before, {"describe", "summarize", "pivot", "unpivot", "table", "using"}) &&
         !is_defined &&
         (tokens[i].kind == Token::kString || is_dotted ||
          (tokens[i].kind == Token::kQuotedName &&
           tokens[i].text.find('/') != std::string::npos))) ||
        (i == 1 && before.Is("copy") && tokens[i].kind != Token::kEnd && !tokens[i].Is("("));
    if (is_from || follows_table || is_shown || before.Is("join") ||
        (before.Is(",") && open.back() == Clause::kFrom))
      roles[i] = SyntaxRole::kTable;
    else if (open.back() == Clause::kArguments)
      roles[i] = SyntaxRole::kArgument;
  }
  return roles;
}

}  // namespace calve::sql
