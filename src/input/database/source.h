#pragma once

#include <functional>
#include <memory>
#include <set>
#include <string>

#include "base/properties.h"
#include "base/runtime.h"
#include "columns/batch.h"
#include "format/schema/schema.h"

// Runs SQL on another database and returns the rows as Arrow. OpenSource picks a Driver (driver.h)
// by the address: PostgreSQL, SQLite, ODBC or ADBC. A driver may leave a column *untyped* if only
// its values can tell the type, and ChooseTypes then picks one. A Source is a Driver plus that
// step. An *export* is a query whose rows go to a table; it must not change the source.
//
// To add a database: write a ConnectX that returns a Driver, declare it in driver.h, and recognise
// its address in Connect (source.cc). For each request, the driver describes the result as
// SourceColumns and passes ReadRows a function that adds rows; sqlite.cc is the smallest example.
// It must keep exports read-only (WithReadOnlyExports), respond to interrupts (db::Interruptibly),
// keep passwords out of errors (Secrets), and refuse a value rather than change it (RefuseValue).
namespace calve::input {

struct SourceRequest {
  std::string statement;
  bool is_export = false;
  // The columns of the table that the rows are added to. They decide the types of untyped columns.
  Fields table_columns;
  // The ids of the table's columns that may be widened.
  std::set<int> inferred_ids;
  // Whether the rows go to a table that may have geometry columns. If not, shapes come as before
  // format version 3: from PostGIS as text, and from a file as binary.
  bool has_spatial_types = false;
};

// Runs statements on one connection to another database. A statement that is not a query gives no
// columns. A stream that is cut short throws. The source must outlive its stream, and must not be
// used again until that stream has ended.
using Source = std::function<RowStream(const SourceRequest&)>;

// Connects to PostgreSQL, an ODBC or ADBC driver, or a SQLite file, within the property
// "connect-timeout". Returns nullptr for any other file or an empty address, which DuckDB handles.
Source OpenSource(const std::string& address, const Properties& properties,
                  std::shared_ptr<Runtime> runtime);

}  // namespace calve::input
