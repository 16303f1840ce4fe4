#pragma once

#include <functional>
#include <memory>
#include <set>
#include <string>

#include "base/properties.h"
#include "base/runtime.h"
#include "columns/batch.h"
#include "format/schema/schema.h"

namespace calve::input {

struct Request {
  std::string statement;
  bool is_export = false;
  // Those of the table that the rows are added to. They settle types that the source leaves open.
  Fields table_columns;
  // The ids of those whose types may give way.
  std::set<int> inferred_ids;
};

// Runs statements on one connection to another database. A statement that is no query gives no
// columns. A stream that is cut short throws; none ends early in silence. The source must outlive
// its stream, and is not used again unless that ended.
using Source = std::function<RowStream(const Request&)>;

// Connects to PostgreSQL, an ODBC or ADBC driver, or a SQLite file, within the property
// "connect-timeout". Any other file, or no address, gives nullptr: that is for DuckDB.
Source OpenSource(const std::string& address, const Properties& properties,
                  std::shared_ptr<Runtime> runtime);

}  // namespace calve::input
