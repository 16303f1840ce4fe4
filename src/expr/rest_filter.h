#pragma once

#include "expr/expression.h"

// Filters as the REST protocol spells them, with columns by name.
namespace calve::expr {

// Returns a filter for a server that is true of at least the same rows. It leaves out predicates on
// missing columns, and on types that Java compares differently, such as floats and UUIDs.
Json ToRestFilter(const Expr& filter, const Fields& columns);
// Binds a server's filter to `columns`. As in SQL, no comparison is true of a null.
Expr FromRestFilter(const Json& json, const Fields& columns);

}  // namespace calve::expr
