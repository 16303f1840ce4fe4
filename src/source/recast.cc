#include "source/recast.h"

#include <algorithm>

#include "base/fail.h"
#include "base/tokens.h"

namespace calve {

bool StartsWithAny(std::string_view statement, std::initializer_list<std::string_view> keywords) {
  const Token first = Tokenize(statement)[0];
  return std::ranges::any_of(keywords, [&](std::string_view keyword) { return first.Is(keyword); });
}

bool IsSelect(std::string_view statement) {
  return StartsWithAny(statement, {"select", "with", "values", "table", "("});
}

std::string Recast(const std::string& query, const Strings& expressions) {
  Strings names;
  Strings columns;
  for (const std::string& expression : expressions) {
    const std::string& name = names.emplace_back(Format("c{}", names.size() + 1));
    columns.push_back(FormatArguments(expression, std::make_format_args(name)));
  }
  return Format("SELECT {} FROM ({}) AS q ({})", Join(columns, ", "), query, Join(names, ", "));
}

}  // namespace calve
