#include "sync/dialects.h"

#include <algorithm>

#include "base/tokens.h"

namespace calve::sync {
namespace {

constexpr std::string_view kSqliteColumns = R"(
  SELECT t.name, '', c.name, c.type, CASE c."notnull" WHEN 0 THEN 'YES' END, '', c.pk
  FROM pragma_table_list t, pragma_table_xinfo(t.name) c
  WHERE t.schema = {} AND t.type = 'table' AND substr(t.name, 1, 7) <> 'sqlite_'
  ORDER BY t.name, c.cid)";

constexpr std::string_view kDuckDbColumns = R"(
  SELECT t.table_name, t.comment, c.column_name, c.data_type, if(c.is_nullable, 'YES', 'NO'),
         c.comment, list_position(k.constraint_column_names, c.column_name)
  FROM duckdb_tables() t JOIN duckdb_columns() c USING (database_oid, table_oid)
  LEFT JOIN duckdb_constraints() k ON k.database_oid = t.database_oid
    AND k.table_oid = t.table_oid AND k.constraint_type = 'PRIMARY KEY'
  WHERE t.database_name = current_database() AND t.schema_name = {}
  ORDER BY t.table_name, c.column_index)";

// A user who may only read sees no table_constraints.
constexpr std::string_view kMySqlColumns = R"(
  SELECT c.table_name, t.table_comment, c.column_name, c.column_type, c.is_nullable,
         c.column_comment, k.ordinal_position
  FROM information_schema.tables t JOIN information_schema.columns c
    ON c.table_schema = {0} AND BINARY c.table_name = t.table_name
  LEFT JOIN information_schema.key_column_usage k ON k.constraint_name = 'PRIMARY'
    AND k.table_schema = {0} AND BINARY k.table_name = t.table_name
    AND k.column_name = c.column_name
  WHERE t.table_type IN ('BASE TABLE', 'SYSTEM VERSIONED') AND t.table_schema = {0}
  ORDER BY BINARY c.table_name, c.ordinal_position)";

constexpr std::string_view kStandardColumns = R"(
  SELECT c.table_name, '' AS table_comment, c.column_name, c.data_type, c.is_nullable,
         '' AS column_comment, k.ordinal_position
  FROM information_schema.tables t JOIN information_schema.columns c
    ON c.table_schema = t.table_schema AND c.table_name = t.table_name
  LEFT JOIN information_schema.table_constraints p ON p.table_schema = t.table_schema
    AND p.table_name = t.table_name AND p.constraint_type = 'PRIMARY KEY'
  LEFT JOIN information_schema.key_column_usage k ON k.constraint_name = p.constraint_name
    AND k.table_schema = t.table_schema AND k.table_name = t.table_name
    AND k.column_name = c.column_name
  WHERE t.table_type = 'BASE TABLE' AND t.table_schema = {}
  ORDER BY c.table_name, c.ordinal_position)";

// It looks at the values' text, which finds them at any depth.
std::string UnfitInDuckDb(const std::string& type, int format_version) {
  const std::vector<Token> words = Tokenize(type);
  const auto has = [&](std::initializer_list<std::string_view> types) {
    return std::ranges::find_first_of(words, types, &Token::Is) != words.end();
  };
  if (has({"INTERVAL", "TIME_NS", "UNION", "BIT", "BIGNUM"}) || Contains(type, "TIME WITH"))
    return std::string(kAlwaysUnfit);
  Strings patterns;
  if (has({"DATE", "TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS"}))
    patterns.emplace_back("infinity");
  if (has({"TIMESTAMP_NS"}) && format_version < 3) patterns.emplace_back(R"(:\d\d\.\d{{7}})");
  if (has({"TIME"})) patterns.emplace_back("24:00:00");
  if (has({"HUGEINT", "UHUGEINT"})) patterns.emplace_back(R"(\d{{39}})");
  return patterns.empty() ? ""
                          : Format("regexp_matches({{0}}::VARCHAR, '{}')", Join(patterns, "|"));
}

std::string UnfitInMySql(const std::string& type, int) {
  if (type.starts_with("date") || type.starts_with("timestamp"))
    return "MONTH({0}) = 0 OR DAY({0}) = 0";
  if (type.starts_with("time")) return "TIME_TO_SEC({0}) < 0 OR TIME_TO_SEC({0}) >= 86400";
  constexpr std::string_view kDecimal = "decimal(";
  const bool is_wide =
      type.starts_with(kDecimal) &&
      ParseNumber<int>(Split(type.substr(kDecimal.size()), ',')[0]) > kMostDecimalDigits;
  return is_wide ? "ABS({0}) >= 1e20 OR {0} <> ROUND({0}, 18)" : "";
}

}  // namespace

const std::vector<Dialect>& Dialects() {
  static const std::vector<Dialect> kDialects = {
      // A DuckDB file that is open for reading has no writers, so it needs no transaction.
      {.probe = "SELECT count(*) FROM duckdb_tables()",
       .settings = {"SET TimeZone = 'UTC'"},
       .default_schema = "SELECT current_schema()",
       .columns = kDuckDbColumns,
       .unfit = UnfitInDuckDb},
      {.probe = "SELECT sqlite_version()",
       .begin = "BEGIN",
       .default_schema = "SELECT 'main'",
       .columns = kSqliteColumns,
       .values_decide_types = true},
      {.probe = "SELECT @@sql_mode",
       .settings = {"SET sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES'", "SET time_zone = '+00:00'",
                    "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ"},
       .begin = "START TRANSACTION WITH CONSISTENT SNAPSHOT",
       .default_schema = "SELECT DATABASE()",
       .columns = kMySqlColumns,
       .unfit = UnfitInMySql,
       .text_type = "CHAR"},
      {.begin = "START TRANSACTION ISOLATION LEVEL REPEATABLE READ", .columns = kStandardColumns}};
  return kDialects;
}

}  // namespace calve::sync
