#pragma once

#include <memory>

#include "input/database/odbc_types.h"

namespace calve::input::odbc {

// The rows of a statement that has run, fetched in blocks wherever that cuts no value short.
LooseRows FetchRows(const Connection& connection, std::shared_ptr<const Handle> statement,
                    const ResultColumns& columns);

}  // namespace calve::input::odbc
