#pragma once

#include <map>

#include "input/json/json_input.h"
#include "input/scalar.h"
#include "table/define/inferred_columns.h"

namespace calve::input {

constexpr size_t kMostInferredFields = 10'000;

// Surveys the chunk's rows. The members of the result are their top-level fields.
columns::Shape ShapeOf(JsonChunk& chunk);

// For each inferred field, the kinds of value that would not have changed its type.
using Tolerances = std::map<table::FieldPath, columns::Kinds>;

// Returns `columns` with a new field for each member of the shape that has none, at any depth. New
// fields take their type from `declared` if they are in it, and have no id yet. One with only nulls
// is `unknown`. Times keep nanoseconds only if `nanos`.
Fields AddInferredFields(Fields columns, const columns::Shape& shape, const Fields& declared,
                         bool nanos, Tolerances& tolerances);

}  // namespace calve::input
