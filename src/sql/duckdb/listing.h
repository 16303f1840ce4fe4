#pragma once

#include <duckdb/planner/logical_operator.hpp>

#include "sql/duckdb/database.h"

namespace calve::sql {

// What a plan wants of the lists behind SHOW TABLES and information_schema. DuckDB asks a catalog
// for all of its tables, and filters afterwards, but loading each would take a request.
class Listing {
 public:
  Listing(duck::ClientContext& context, duck::LogicalOperator& plan);

  bool WantsTablesOf(const std::string& schema) const;
  // Whether it uses more of the table or view than its name.
  bool WantsDefinitionOf(const std::string& schema, const std::string& name) const;

 private:
  // One call of a function such as duckdb_tables().
  struct Call {
    std::map<duck::idx_t, std::string>
        columns;  // Their names, by their place in the call's result.
    duck::vector<duck::unique_ptr<duck::Expression>> conditions;
    bool uses_definitions = false;
  };

  void FindCalls(duck::LogicalOperator& op, const duck::LogicalOperator* parent);
  void FindUses(duck::LogicalOperator& op);
  // A condition on a column that `row` lacks may hold.
  bool MayKeep(const Call& call, const Properties& row) const;

  duck::ClientContext& context_;
  std::map<duck::idx_t, Call> calls_;  // By DuckDB's table index.
};

}  // namespace calve::sql
