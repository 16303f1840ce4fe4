#pragma once

#include <optional>
#include <vector>

#include "columns/batch.h"
#include "format/schema/value.h"

namespace calve::columns {

// A result: batches whose columns have exactly the Arrow types of these Iceberg ones.
struct TypedRows {
  Fields columns;
  BatchStream next;
};

// The Iceberg type that holds every value of an Arrow type, if there is one.
std::optional<Type> TypeFor(const ArrowType& type);
// Unlike a table's, these columns keep their names, even reserved or repeated ones.
TypedRows WithTypes(RowStream rows);
// Optional primitive columns with these names and types.
Fields ColumnsOf(std::initializer_list<std::pair<const char*, TypeId>> columns);
// Rows of primitive values.
TypedRows RowsOf(Fields columns, std::vector<Values> rows);

}  // namespace calve::columns
