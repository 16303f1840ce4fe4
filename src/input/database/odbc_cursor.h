#pragma once

#include <memory>

#include "input/database/odbc_types.h"

namespace calve::input::odbc {

// Reads the rows of an executed statement, in blocks unless that could truncate a value.
DriverRows FetchRows(const Connection& connection, std::shared_ptr<const Handle> statement,
                     const ResultColumns& columns);

}  // namespace calve::input::odbc
