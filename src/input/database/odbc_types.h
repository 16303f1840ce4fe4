#pragma once

#include <vector>

#include "input/database/driver.h"
#include "input/database/odbc_api.h"

namespace calve::input::odbc {

// A column of a result, and the C type in which the driver hands its values over.
struct ResultColumn {
  SourceColumn source;
  SQLSMALLINT c_type = 0;
  // What the longest value should take, without a final zero; 0 if nobody knows.
  int64_t bytes = 0;

  bool IsFixed() const {
    return c_type != SQL_C_WCHAR && c_type != SQL_C_CHAR && c_type != SQL_C_BINARY;
  }
  // Of the zero that ends text.
  int64_t EndBytes() const { return c_type == SQL_C_WCHAR ? 2 : c_type == SQL_C_CHAR ? 1 : 0; }
};
using ResultColumns = std::vector<ResultColumn>;

// The columns of a statement that has been prepared or run.
ResultColumns DescribeColumns(const Handle& statement, Dialect dialect);
// The same, for running it within WithSpelledValues.
ResultColumns DescribeSpelledSqliteColumns(const Handle& statement);
SourceColumns SourcesOf(const ResultColumns& columns);

}  // namespace calve::input::odbc
