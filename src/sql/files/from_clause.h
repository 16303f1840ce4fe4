#pragma once

#include "base/tokens.h"

namespace calve::sql {

enum class SyntaxRole {
  kOther,
  kTable,     // It starts an item of a FROM clause.
  kArgument,  // It is given to a table function, such as read_csv.
};

bool IsAny(const Token& token, std::initializer_list<std::string_view> words);

// The role of each token, as far as keywords and brackets tell.
std::vector<SyntaxRole> RolesOf(const std::vector<Token>& tokens);

}  // namespace calve::sql
