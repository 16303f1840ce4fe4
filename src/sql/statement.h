#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/tokens.h"
#include "table/write/write.h"

namespace calve::sql {

enum class Control { kNone, kBegin, kCommit, kRollback, kSetting };

// Any statement that the source runs as it is.
struct Query {
  std::string text;
  size_t offset = 0;  // Where the text starts in the script, in bytes.
  Control control = Control::kNone;
};

struct Export {
  Properties parameters;        // Keyed by their documented spelling.
  table::WriteOptions options;  // From the parameters and the OVER clause.
  Query query;
};

using Statement = std::variant<Query, Export>;

// Parses the terms of PARTITION BY or, with `ordering`, of ORDER BY. The text may be empty.
Terms ParseTerms(std::string_view text, bool ordering);

Terms ParseTerms(TokenReader& in, bool ordering);

// Writes each ? as $1, $2 and so on, through the whole script. Fails if the script does not use one
// of the parameters that are `given`.
std::string NumberParameters(std::string_view script, const Strings& given);

// Parses all of the statements between semicolons, so that a bad export fails before any runs.
std::vector<Statement> ParseScript(std::string_view script);

}  // namespace calve::sql
