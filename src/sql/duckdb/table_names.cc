#include "sql/duckdb/table_names.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "base/json.h"
#include "input/database/driver.h"
#include "sql/duckdb/from_clause.h"

namespace calve::sql {
namespace {

// Names joined by dots, or a string, anywhere in a statement.
struct Reference {
  Strings parts;
  size_t begin;
  std::vector<size_t> ends;  // Of each part.
  bool is_in_from;           // As far as the keywords around it tell.
};

std::vector<Reference> ReferencesIn(const std::string& statement) {
  const std::vector<Token> tokens = Tokenize(statement);
  const std::vector<SyntaxRole> roles = RolesOf(tokens);
  std::vector<Reference> references;
  for (size_t i = 1; i < tokens.size(); ++i) {
    const Token& token = tokens[i];
    if (!token.IsName() && token.kind != Token::kString) continue;
    if (!tokens[i - 1].Is(".") || references.empty())
      references.push_back({.begin = token.begin, .is_in_from = roles[i] == SyntaxRole::kTable});
    references.back().parts.push_back(token.text);
    references.back().ends.push_back(token.end);
    if (tokens[i + 1].Is("(")) references.back().is_in_from = false;  // It is a function.
  }
  return references;
}

bool MayBeIceberg(const TableSpelling& parts) {
  return parts.size() > 1 || parts[0].find('/') != std::string::npos;
}

// Nothing if DuckDB gives no tree, which it does only for a query.
std::optional<std::vector<TableSpelling>> TablesInParseTree(const std::string& statement,
                                                            DuckDb& database) {
  const std::string text =
      database.Run(Format("SELECT json_serialize_sql({})::VARCHAR", Quote(statement, '\'')));
  std::vector<TableSpelling> tables;
  // Each node is dropped once it has been seen, as the tree of a long statement is large.
  const auto visit = [&](int depth, Json::parse_event_t event, Json& node) {
    if (event != Json::parse_event_t::object_end || depth == 0) return true;
    if (node.value("type", Json()) != "BASE_TABLE") return false;
    TableSpelling& parts = tables.emplace_back();
    for (const char* key : {"catalog_name", "schema_name"}) {
      if (node.at(key) != "") parts.push_back(node.at(key));
    }
    parts.push_back(node.at("table_name"));
    return false;
  };
  const Json tree = Json::parse(text, visit, false);
  if (tree.is_discarded() || tree.value("error", true)) return std::nullopt;
  return tables;
}

bool Has(DuckDb& database, TableSpelling parts) {
  for (std::string& part : parts) part = Quote(part, '"');
  try {
    database.Run(Format("DESCRIBE FROM {}", Join(parts, ".")));
    return true;
  } catch (const QueryError& error) {
    if (!error.IsAboutNames()) throw;
    return false;
  }
}

}  // namespace

std::vector<TableSpelling> ForeignTablesIn(const std::string& statement, DuckDb& database) {
  const std::vector<Reference> references = ReferencesIn(statement);
  if (std::ranges::none_of(references, MayBeIceberg, &Reference::parts)) return {};
  std::optional<std::vector<TableSpelling>> tables = TablesInParseTree(statement, database);
  if (!tables) {
    tables.emplace();
    // COPY t FROM 'file' reads no table.
    const bool copies_in = Tokenize(statement)[0].Is("copy") && references[0].is_in_from;
    for (const Reference& reference : std::views::take(references, copies_in ? 1 : INT32_MAX)) {
      if (reference.is_in_from) tables->push_back(reference.parts);
    }
  }
  std::set<TableSpelling> seen;
  std::erase_if(*tables, [&](const TableSpelling& parts) {
    return !MayBeIceberg(parts) || !seen.insert(parts).second || Has(database, parts);
  });
  return *tables;
}

std::optional<TableName> ChangedTable(const std::string& statement) {
  static const std::set<std::string> kBeforeName = {"exists", "from", "if",      "ignore", "into",
                                                    "not",    "or",   "replace", "table"};
  if (!input::StartsWithAny(statement, {"alter", "create", "delete", "drop", "insert", "merge",
                                        "truncate", "update"}))
    return std::nullopt;
  for (const Reference& reference : ReferencesIn(statement)) {
    if (reference.parts.size() > 1) return NameOf(reference.parts);
    if (!kBeforeName.contains(Lower(reference.parts[0]))) break;
  }
  return std::nullopt;
}

std::string WithTablesRenamed(std::string statement,
                              const std::map<TableSpelling, std::string>& new_names) {
  if (new_names.empty()) return statement;
  const std::vector<Reference> references = ReferencesIn(statement);
  for (const Reference& reference : std::views::reverse(references)) {
    // A longer reference is a column of the table. A location outside FROM is only a string.
    for (const auto& [parts, new_name] : std::views::reverse(new_names)) {
      if (std::ranges::mismatch(parts, reference.parts).in1 != parts.end() ||
          (parts.size() == 1 && !reference.is_in_from))
        continue;
      const size_t end = reference.ends[parts.size() - 1];
      statement.replace(reference.begin, end - reference.begin, new_name);
      break;
    }
  }
  return statement;
}

}  // namespace calve::sql
