#pragma once

#include <vector>

#include "input/database/driver.h"
#include "input/database/odbc_api.h"

namespace calve::input::odbc {

// A column of a result, and the C type in which the driver hands its values over.
struct ResultColumn : SourceColumn {
  SQLSMALLINT c_type = 0;
  // The size of the longest value, without a terminating zero, or 0 if it is unknown.
  int64_t bytes = 0;

  bool IsFixed() const {
    return c_type != SQL_C_WCHAR && c_type != SQL_C_CHAR && c_type != SQL_C_BINARY;
  }
  // The size of the zero that terminates text.
  int64_t EndBytes() const { return c_type == SQL_C_WCHAR ? 2 : c_type == SQL_C_CHAR ? 1 : 0; }
};
using ResultColumns = std::vector<ResultColumn>;

// The columns of a statement that has been prepared or run. With `is_tagged`, those of a SQLite
// query as they will be once WithTaggedValues has wrapped it.
ResultColumns DescribeColumns(const Handle& statement, Dialect dialect, bool is_tagged = false);

// Reads the rows of an executed statement, in blocks unless that could truncate a value.
DriverRows FetchRows(const Connection& connection, std::shared_ptr<const Handle> statement,
                     const ResultColumns& columns);

}  // namespace calve::input::odbc
