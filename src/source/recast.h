#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

#include "base/text.h"

// Has the server convert the columns that would not survive the way here.
namespace calve {

bool StartsWithAny(std::string_view statement, std::initializer_list<std::string_view> keywords);
// Whether the statement can be a subquery.
bool IsSelect(std::string_view statement);

// The query with each column put in place of the {} in its expression.
std::string Recast(const std::string& query, const Strings& expressions);

}  // namespace calve
