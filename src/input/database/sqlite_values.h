#pragma once

#include "input/database/driver.h"

// SQLite keeps any value in any column. Its ODBC and ADBC drivers force each into a column's type,
// and round reals on the way. So the query is wrapped in one that spells out each value with its
// kind, and the columns get their types as those of a SQLite file do.
namespace calve::input {

// The types that a column may get, best first. `declared` is in lower case, or empty.
std::vector<Type> SqliteChoicesFor(const std::string& declared);

std::string WithSpelledValues(const std::string& query, size_t columns);
// For a column of that query.
SourceColumn SpelledSqliteColumn(const std::string& name, const std::string& declared);

}  // namespace calve::input
