#pragma once

#include <optional>

#include "catalog/catalog.h"
#include "sql/duckdb/database.h"

// Name resolution: which of a statement's tables may be Iceberg tables.
namespace calve::sql {

// A table as a statement spells it: names that were joined by dots, or a single location.
using TableSpelling = Strings;

inline TableName NameOf(const TableSpelling& parts) {
  return {.space = {parts.begin(), parts.end() - 1}, .name = parts.back()};
}

// Each table with a namespace or a location that the statement reads and DuckDB does not have.
std::vector<TableSpelling> ForeignTablesIn(const std::string& statement, DuckDb& database);
// The table that a statement such as INSERT or DROP changes, if its name has a namespace.
std::optional<TableName> ChangedTable(const std::string& statement);

// The statement with each of these tables under another name, which is given as SQL.
std::string WithTablesRenamed(std::string statement,
                              const std::map<TableSpelling, std::string>& new_names);

}  // namespace calve::sql
