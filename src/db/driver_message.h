#pragma once

#include <string>
#include <string_view>

#include "calve/error.h"

// Tidies and classifies the error messages of database drivers.
namespace calve::db {

std::string OneLine(std::string_view message);

// The kind of a failure with this SQLSTATE. Drivers give the same state, or none, for a wrong
// password and for a server that is down, so then the words decide.
ErrorKind KindOfFailure(std::string_view state, std::string_view message);
ErrorKind KindOfSqliteCode(int code, ErrorKind otherwise);

}  // namespace calve::db
