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
  bool is_table;             // By its place in the statement.
};

std::vector<Reference> ReferencesIn(const std::string& statement) {
  const std::vector<Token> tokens = Tokenize(statement);
  const std::vector<SyntaxRole> roles = RolesOf(tokens);
  std::vector<Reference> references;
  for (size_t i = 1; i < tokens.size(); ++i) {
    const Token& token = tokens[i];
    if (!token.IsName() && token.kind != Token::kString) continue;
    if (!tokens[i - 1].Is(".") || references.empty())
      references.push_back({.begin = token.begin, .is_table = roles[i] == SyntaxRole::kTable});
    references.back().parts.push_back(token.text);
    references.back().ends.push_back(token.end);
    // A bracket makes it a function, except in COPY t (columns).
    if (tokens[i + 1].Is("(") && references.back().begin != tokens[1].begin)
      references.back().is_table = false;
  }
  return references;
}

bool MayBeIceberg(const TableSpelling& parts) {
  return parts.size() > 1 || parts[0].find('/') != std::string::npos;
}

// The tables of DuckDB's parse tree, by their offsets. It gives a tree only for a query.
std::optional<std::map<size_t, TableSpelling>> TablesInParseTree(const std::string& statement,
                                                                 DuckDb& database) {
  const std::string text =
      database.Run(Format("SELECT json_serialize_sql({})::VARCHAR", Quote(statement, '\'')));
  std::map<size_t, TableSpelling> tables;
  // Each node is dropped once it has been seen, as the tree of a long statement is large.
  const auto visit = [&](int depth, Json::parse_event_t event, Json& node) {
    if (event != Json::parse_event_t::object_end || depth == 0) return true;
    if (node.value("type", Json()) != "BASE_TABLE") return false;
    TableSpelling& parts = tables[node.at("query_location")] = {};
    for (const char* key : {"catalog_name", "schema_name"}) {
      if (const std::string part = node.at(key); !part.empty()) parts.push_back(part);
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

// For a statement that has no parse tree, the keywords around the names must tell.
std::vector<TableSpelling> TablesIn(const std::string& statement,
                                    std::vector<Reference>& references, DuckDb& database) {
  std::vector<TableSpelling> tables;
  if (const auto parsed = TablesInParseTree(statement, database)) {
    for (Reference& reference : references) reference.is_table |= parsed->contains(reference.begin);
    std::ranges::copy(std::views::values(*parsed), std::back_inserter(tables));
    return tables;
  }
  for (const Reference& reference : references) {
    if (reference.is_table) tables.push_back(reference.parts);
    // COPY t FROM 'file' reads no other table.
    if (references[0].is_table && input::StartsWithAny(statement, {"copy"})) break;
  }
  return tables;
}

}  // namespace

std::string ResolveTables(std::string statement, DuckDb& database,
                          const std::function<std::string(const TableSpelling&)>& resolve) {
  std::vector<Reference> references = ReferencesIn(statement);
  if (std::ranges::none_of(references, MayBeIceberg, &Reference::parts)) return statement;
  std::map<TableSpelling, std::string, std::greater<>> new_names;
  for (const TableSpelling& parts : TablesIn(statement, references, database)) {
    if (MayBeIceberg(parts) && !new_names.contains(parts))
      new_names[parts] = Has(database, parts) ? "" : resolve(parts);
  }
  for (const Reference& reference : std::views::reverse(references)) {
    for (const auto& [parts, new_name] : new_names) {
      if (std::ranges::mismatch(parts, reference.parts).in1 != parts.end()) continue;
      // A longer reference is a column with its table's whole name.
      const bool is_column = parts.size() > 1 && reference.parts.size() > parts.size();
      const size_t size = reference.ends[parts.size() - 1] - reference.begin;
      if (!new_name.empty() && (reference.is_table || is_column))
        statement.replace(reference.begin, size, new_name);
      break;
    }
  }
  return statement;
}

std::optional<TableName> ChangedTable(const std::string& statement) {
  static const std::set<std::string> kBeforeName = {"exists", "from", "if",      "ignore", "into",
                                                    "not",    "or",   "replace", "table"};
  const std::vector<Reference> references = ReferencesIn(statement);
  const bool copies_in = input::StartsWithAny(statement, {"copy"}) && references.size() > 1 &&
                         references[0].is_table && Lower(references[1].parts[0]) == "from";
  if (!copies_in && !input::StartsWithAny(statement, {"alter", "create", "delete", "drop", "insert",
                                                      "merge", "truncate", "update"}))
    return std::nullopt;
  for (const Reference& reference : references) {
    if (reference.parts.size() > 1) return NameOf(reference.parts);
    if (!kBeforeName.contains(Lower(reference.parts[0]))) break;
  }
  return std::nullopt;
}

}  // namespace calve::sql
