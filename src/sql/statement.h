#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "table/write/write.h"

namespace calve::sql {

// Any statement that the source runs as it is.
struct Query {
  std::string text;
  size_t offset = 0;  // Where the text starts in the script, in bytes.
};

struct Export {
  Properties parameters;        // Keyed by their documented spelling.
  table::WriteOptions options;  // From the parameters and the OVER clause.
  Query query;
};

using Statement = std::variant<Query, Export>;

// Parses the terms of PARTITION BY or, with `ordering`, of ORDER BY. The text may be empty.
Terms ParseTerms(std::string_view text, bool ordering);

// Parses all of the statements between semicolons, so that a bad export fails before any runs.
std::vector<Statement> ParseScript(std::string_view script);

}  // namespace calve::sql
