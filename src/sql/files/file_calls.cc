#include "sql/files/file_calls.h"

#include <filesystem>
#include <map>
#include <set>

#include "sql/files/from_clause.h"
#include "storage/location.h"

namespace calve::sql {
namespace {

using Tokens = std::vector<Token>;

std::optional<input::FileFormat> FormatOfFunction(const Token& name) {
  using enum input::FileFormat;
  static const std::map<std::string, input::FileFormat> kFunctions = {
      {"read_csv", kCsv},         {"read_csv_auto", kCsv},   {"read_json", kJson},
      {"read_json_auto", kJson},  {"read_ndjson", kJson},    {"read_ndjson_auto", kJson},
      {"read_parquet", kParquet}, {"parquet_scan", kParquet}};
  const auto found = name.IsName() ? kFunctions.find(Lower(name.text)) : kFunctions.end();
  return found != kFunctions.end() ? std::optional(found->second) : std::nullopt;
}

// Whether the token after an item of a FROM clause starts its alias.
bool StartsAlias(const Token& token) {
  static const std::set<std::string> kKeywords = {
      "anti",      "asof",   "cross",  "except",    "fetch",       "for",        "full",
      "group",     "having", "inner",  "intersect", "join",        "left",       "limit",
      "natural",   "offset", "on",     "order",     "pivot",       "positional", "qualify",
      "returning", "right",  "select", "semi",      "tablesample", "union",      "unpivot",
      "using",     "where",  "window", "with"};
  return token.kind == Token::kQuotedName || token.kind == Token::kString ||
         (token.kind == Token::kWord && !kKeywords.contains(Lower(token.text)));
}

// Starts at the opening bracket, and returns the position of the closing one.
size_t ReadArguments(const std::string& statement, const Tokens& tokens, size_t at,
                     FileCall& call) {
  while (tokens[at].kind != Token::kEnd && !tokens[at].Is(")")) {
    std::string name;
    ++at;
    if (tokens[at].IsName() && (tokens[at + 1].Is("=") || tokens[at + 1].Is(":"))) {
      name = Lower(tokens[at].text);
      // The ways to write it are =, := and =>.
      at += tokens[at + 2].Is("=") || tokens[at + 2].Is(">") ? 3 : 2;
    }
    const size_t begin = tokens[at].begin;
    for (int depth = 0; tokens[at].kind != Token::kEnd; ++at) {
      if (depth == 0 && (tokens[at].Is(",") || tokens[at].Is(")"))) break;
      depth += int{IsAny(tokens[at], {"(", "[", "{"})} - int{IsAny(tokens[at], {")", "]", "}"})};
    }
    if (tokens[at].begin > begin)
      call.arguments.emplace_back(name, statement.substr(begin, tokens[at - 1].end - begin));
  }
  return at;
}

}  // namespace

std::vector<FileCall> FindFileCalls(const std::string& statement) {
  const Tokens tokens = Tokenize(statement);
  const std::vector<SyntaxRole> roles = RolesOf(tokens);
  std::vector<FileCall> calls;
  for (size_t i = 1; i + 1 < tokens.size(); ++i) {
    const size_t first = i;
    FileCall call{.begin = tokens[i].begin};
    if (const auto format = FormatOfFunction(tokens[i]); format && tokens[i + 1].Is("(")) {
      call.format = *format;
      call.alias = tokens[i].text;
      i = ReadArguments(statement, tokens, i + 1, call);
      if (tokens[i].kind == Token::kEnd) break;  // DuckDB will name the mistake.
    } else {
      // COPY t FROM 'file' has options of its own, and no query.
      const bool is_copied = tokens[0].Is("copy") && !tokens[1].Is("(");
      if (roles[i] != SyntaxRole::kTable || is_copied ||
          (!tokens[i].IsName() && tokens[i].kind != Token::kString))
        continue;
      std::string path = tokens[i].text;
      for (; tokens[i + 1].Is(".") && tokens[i + 2].IsName(); i += 2)
        path += "." + tokens[i + 2].text;
      // orders.csv may also be a table in a namespace.
      std::error_code ignored;
      const bool is_name = tokens[first].IsName() &&
                           path.find_first_of("/*") == std::string::npos &&
                           !std::filesystem::exists(path, ignored);
      if (!input::FormatOfName(path) || is_name) continue;
      call.format = *input::FormatOfName(path);
      call.alias = Split(storage::BaseName(path), '.')[0];
      if (call.alias.empty()) call.alias = path;
      call.arguments = {{"", Quote(path, '\'')}};
      call.is_query = IsAny(tokens[first - 1], {"describe", "summarize", "table"});
      if (tokens[first - 1].Is("table")) call.begin = tokens[first - 1].begin;
    }
    call.end = tokens[i].end;
    if (StartsAlias(tokens[i + 1]) || tokens[first - 1].Is(":") || tokens[i + 1].Is("with"))
      call.alias.clear();
    calls.push_back(std::move(call));
  }
  return calls;
}

}  // namespace calve::sql
