#pragma once

#include <optional>
#include <vector>

#include "data/batch.h"
#include "format/value.h"

namespace calve {

// A result: batches whose columns have exactly the Arrow types of these Iceberg ones.
struct TypedRows {
  Fields columns;
  BatchStream next;
};

// The Iceberg type that holds every value of an Arrow type, if there is one.
std::optional<Type> TypeFor(const ArrowType& type);
// Unlike a table's, these columns keep their names, even reserved or repeated ones.
TypedRows WithTypes(RowStream rows);
// Rows of primitive values.
TypedRows RowsOf(Fields columns, std::vector<Values> rows);

}  // namespace calve
