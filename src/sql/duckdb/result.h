#pragma once

#include <optional>
#include <string>

#include "sql/duckdb/database.h"

namespace calve::sql::duck {

// Runs one statement on this thread, and returns its rows as Arrow batches.
class ArrowResult {
 public:
  ArrowResult(DuckDb& database, const std::string& statement);

  // The schema has no fields if the statement is not a query.
  const ArrowSchemaPtr& schema() const { return schema_; }
  std::optional<Batch> Next();

 private:
  ArrowSchemaPtr ReadSchema();

  DuckDb& database_;
  OwnedResult result_;
  Owned<&Api::destroy_arrow_options> options_;
  ArrowSchemaPtr schema_;
  bool is_flat_ = false;
};

}  // namespace calve::sql::duck
