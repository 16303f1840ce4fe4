#pragma once

#include "expr/expression.h"

// Filters as the REST protocol spells them, with columns by name.
namespace calve::expr {

// A filter for a server, true of at least the same rows. It leaves out what the columns lack, and
// what Java compares differently, such as floats and UUIDs.
Json ToRestFilter(const Expr& filter, const Fields& columns);
// A null makes no comparison true, as in SQL.
Expr FromRestFilter(const Json& json, const Fields& columns);

}  // namespace calve::expr
