#pragma once

#include <string>

#include "sql/duckdb/database.h"

namespace calve::sql {

// What suits DuckDB better than its defaults while it feeds the writer with this query's rows.
Properties SettingsForExport(DuckDb& database, const std::string& query);

}  // namespace calve::sql
