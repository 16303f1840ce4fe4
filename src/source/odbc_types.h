#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "data/column_builder.h"
#include "source/odbc_api.h"

namespace calve::odbc {

enum class Dialect { kOther, kPostgres, kVertica };

// How a column of an ODBC result gets here.
struct ResultColumn {
  Field field;
  SQLSMALLINT c_type = SQL_C_WCHAR;
  // What the longest value should take, without a final zero; 0 if nobody knows.
  int64_t bytes = 0;
  // What to select in its place; see Recast.
  std::string expression = "{}";
  bool is_loose = false;

  bool IsFixed() const {
    return c_type != SQL_C_WCHAR && c_type != SQL_C_CHAR && c_type != SQL_C_BINARY;
  }
  // Of the zero that ends text.
  int64_t EndBytes() const { return c_type == SQL_C_WCHAR ? 2 : c_type == SQL_C_CHAR ? 1 : 0; }

  void Decode(std::string_view value, ColumnBuilder& out) const;
};

// The columns of a statement that has been prepared or run.
std::vector<ResultColumn> DescribeColumns(const Handle& statement, Dialect dialect);

}  // namespace calve::odbc
