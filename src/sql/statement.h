#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "table/write/write.h"

namespace calve::sql {

// SQL for the source.
struct Query {
  std::string text;
  size_t offset = 0;  // In the script.
};

struct Export {
  Properties parameters;        // Under their documented names.
  table::WriteOptions options;  // What they and OVER ask for.
  Query query;
};

using Statement = std::variant<Query, Export>;

// What follows PARTITION BY or ORDER BY, or nothing.
Terms ParseTerms(std::string_view text, bool ordering);

// The statements between semicolons. All are parsed before any is run.
std::vector<Statement> ParseScript(std::string_view script);

}  // namespace calve::sql
