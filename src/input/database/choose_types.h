#pragma once

#include <map>
#include <vector>

#include "base/runtime.h"
#include "columns/batch.h"
#include "input/database/source.h"

namespace calve::input {

// Among a column's choices, the decimal with as many places as its values have.
inline const Type kFittingDecimal{.id = TypeId::kDecimal};

// Rows with columns whose type only their values can tell: all of SQLite's, and numerics without a
// scale. These are binary columns of LooseValues.
struct LooseRows {
  RowStream rows;
  // By the position of each such column, the types that it may get, best first.
  std::map<int, std::vector<Type>> choices;
};

// Gives a loose column the declared type of its namesake in the table, or else its first choice
// that holds every value unchanged. For that, all rows are read first, and wait in a temporary
// file.
RowStream Settle(LooseRows source, const Request& request, Runtime& runtime);

}  // namespace calve::input
