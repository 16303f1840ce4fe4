#pragma once

#include <functional>
#include <memory>

#include "sql/duckdb/database.h"

namespace calve::sql {

// Runs a statement on this thread and DuckDB's. Calls `start` with the result's schema, and then
// `emit` with its rows, in order. A statement that is not a query has no columns.
//
// DuckDB's own streaming result copies each chunk, runs nearly on one thread, and can report a
// failure as an interrupt. Here the thread that made a chunk turns it into a batch. Without that,
// exporting TPC-H lineitem takes a fifth more processor time.
void Collect(Database& database, const duck::SQLStatement& statement, bool is_for_display,
             const std::function<void(ArrowSchemaPtr)>& start,
             const std::function<void(Batch)>& emit);

}  // namespace calve::sql
