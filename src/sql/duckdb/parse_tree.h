#pragma once

#include <duckdb/parser/parsed_expression.hpp>
#include <duckdb/parser/tableref.hpp>

#include "sql/duckdb/database.h"

namespace calve::sql {

// Where a statement names a table. The strings are the tree's own, so changing them changes it.
struct TableUse {
  std::string& catalog;
  std::string& schema;
  std::string& name;
  duck::TableRef* reference = nullptr;  // If the table can have an alias there.
};

// Everything in a statement's parse tree, at any depth.
struct TreeParts {
  std::vector<TableUse> tables;  // Without the names of common table expressions.
  std::vector<duck::TableRef*> references;
  std::vector<duck::ParsedExpression*> expressions;
};

TreeParts PartsOf(duck::SQLStatement& statement);

}  // namespace calve::sql
