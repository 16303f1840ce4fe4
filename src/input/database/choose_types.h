#pragma once

#include <map>
#include <vector>

#include "base/runtime.h"
#include "columns/batch.h"
#include "input/database/source.h"

namespace calve::input {

// As one of a column's choices, this stands for a decimal with as many places as its values have.
inline const Type kFittingDecimal{.id = TypeId::kDecimal};

// A driver's rows, in which some columns may be untyped: all of SQLite's, and numerics without a
// scale. An untyped column is a binary column of UntypedValues.
struct DriverRows {
  RowStream rows;
  // For each untyped column, by position, the types that it may get, best first.
  std::map<int, std::vector<Type>> choices;
};

// Gives each untyped column the declared type of the table's column of that name, or else the first
// choice that holds every value unchanged. To find that, all rows are read into a temporary file.
RowStream ChooseTypes(DriverRows source, const SourceRequest& request, Runtime& runtime);

}  // namespace calve::input
