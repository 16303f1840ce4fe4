#pragma once

#include "input/database/driver.h"

// SQLite keeps any value in any column, but its ODBC and ADBC drivers force each into the column's
// type, and round reals. So the query is wrapped in one that returns each value as text, tagged
// with its storage class. The columns then get their types as those of a SQLite file do.
namespace calve::input {

// The types that a column may get, best first. `declared` is in lower case, or empty.
std::vector<Type> SqliteChoicesFor(const std::string& declared);

std::string WithTaggedValues(const std::string& query, size_t columns);
// Describes a column of the query that WithTaggedValues returns.
SourceColumn TaggedSqliteColumn(const std::string& name, const std::string& declared);

}  // namespace calve::input
