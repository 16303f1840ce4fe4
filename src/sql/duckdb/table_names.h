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

// The statement with other names for the tables that it reads and DuckDB does not have. `resolve`
// is asked once for each that has a namespace or is a location. It gives the new name as SQL, or ""
// to leave the table as it is.
std::string ResolveTables(std::string statement, DuckDb& database,
                          const std::function<std::string(const TableSpelling&)>& resolve);

// The table that a statement such as INSERT or DROP changes, if its name has a namespace.
std::optional<TableName> ChangedTable(const std::string& statement);

}  // namespace calve::sql
