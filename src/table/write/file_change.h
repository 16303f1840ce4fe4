#pragma once

#include "expr/expression.h"
#include "table/commit/transaction.h"

namespace calve::table {

// Data files that a caller has written itself, and those that they replace.
struct FileChange {
  DataFiles added;
  Strings removed;  // By path.
  // In place of `removed`, the rows to remove.
  std::optional<Filter> filter;
  // The rows on which the caller has based the change.
  std::optional<Filter> read;
  bool case_sensitive = true;
  std::string branch{kMainBranch};
  // The version of the table from which the caller learned what the removed files hold.
  Table seen;
};

// Unlike other steps, this one cannot be planned anew after any conflict. It fails with kConflict
// if the table's definition changes, or if another writer changes the rows of a removed file, or
// any file that may have rows of `read`.
ChangePlanner PlanFileChange(Catalog& catalog, TableName name, FileChange wanted);

}  // namespace calve::table
