#pragma once

#include <duckdb/function/table_function.hpp>
#include <duckdb/planner/operator/logical_get.hpp>

#include "sql/duckdb/state.h"

// The table function calve_scan, through which DuckDB reads every Relation.
namespace calve::sql {

// The rows that ORDER BY and LIMIT keep of a scan.
struct TopRows {
  struct Key {
    Field column;
    bool is_descending = false;
    bool nulls_first = false;
  };

  std::vector<Key> keys;  // The first keys of the order, or none if the plan has no such step.
  int64_t count = 0;
};

// One use of a relation in a plan. All but `relation` come from optimizer.cc, and only save work.
struct BoundScan : duck::TableFunctionData {
  explicit BoundScan(std::shared_ptr<Relation> relation) : relation(std::move(relation)) {}

  duck::unique_ptr<duck::FunctionData> Copy() const override {
    return duck::make_uniq<BoundScan>(*this);
  }
  bool SupportStatementCache() const override { return false; }

  std::shared_ptr<Relation> relation;
  Expr later_filter;  // What the plan applies to the rows after the scan.
  TopRows top;
  bool wants_only_first_rows = false;
  // Whether one consumer takes all rows in order, so that calve's own threads should read ahead.
  bool is_streamed = false;
};

duck::TableFunction ScanFunction();

// Returns nullptr unless the operator is a call of calve_scan on a table.
BoundScan* TableScanOf(duck::LogicalOperator& op);
// DuckDB numbers hidden columns apart from the others. ColumnAt gives nullptr for "no column".
duck::virtual_column_map_t HiddenColumnsOf(const Relation& relation);
const Field* ColumnAt(const Relation& relation, duck::column_t id);

}  // namespace calve::sql
