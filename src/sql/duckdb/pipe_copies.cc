#include "sql/duckdb/pipe_copies.h"

#include <filesystem>

#include "base/fail.h"
#include "base/text.h"
#include "sql/duckdb/from_clause.h"

namespace calve::sql {
namespace {

bool IsPipe(const std::string& path) {
  std::error_code missing;
  return std::filesystem::is_fifo(path, missing);
}

}  // namespace

std::string PipeCopies::PutInto(std::string statement) {
  const std::vector<Token> tokens = Tokenize(statement);
  const std::vector<SyntaxRole> roles = RolesOf(tokens);
  for (size_t i = tokens.size(); i-- > 0;) {
    const Token& token = tokens[i];
    if (roles[i] == SyntaxRole::kOther ||
        (token.kind != Token::kString && token.kind != Token::kQuotedName) || !IsPipe(token.text))
      continue;
    // The copy's name has no ending to tell its format.
    if (roles[i] == SyntaxRole::kTable && !tokens[0].Is("copy"))
      Fail(kInvalid, "{0} is a pipe, so name its format, as in FROM read_csv({0})",
           Quote(token.text, '\''));
    statement.replace(token.begin, token.end - token.begin, Quote(PathFor(token.text), '\''));
  }
  return statement;
}

std::string PipeCopies::PathFor(const std::string& path) {
  if (!IsPipe(path)) return path;
  if (!copies_.contains(path)) copies_.emplace(path, File::ForReading(path).CopyRestToTemporary());
  return copies_.at(path).ProcPath();
}

}  // namespace calve::sql
