#pragma once

#include "base/text.h"
#include "columns/batch.h"

// Changes to the columns of an export's query, on their way to the table.
namespace calve::sql {

// Gives the first columns these names.
RowStream Renamed(RowStream rows, const Strings& names);
// Turns the named columns into variants, and unless `keeps_shapes`, spatial ones into binary.
RowStream Retyped(RowStream rows, const Strings& variants, bool keeps_shapes);

}  // namespace calve::sql
