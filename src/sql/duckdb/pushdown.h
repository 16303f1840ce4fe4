#pragma once

#include <string>

#include "base/json_fwd.h"
#include "expr/expression.h"

namespace calve::sql {

// DuckDB's C API gives a table function no filters, so they are taken from the optimised plan, as
// json_serialize_plan writes it. The result is true of every row that the plan can use from that
// function, whose columns are `columns`.
Expr FilterInPlan(const Json& plan, const std::string& function, const Fields& columns);

}  // namespace calve::sql
