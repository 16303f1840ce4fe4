#pragma once

#include "calve/error.h"

// What the SQLite catalog and the SQLite source share.
namespace calve::db {

// A busy handler that gives up after a minute. SQLite's own would ignore Ctrl-C and deadlines.
int WaitForSqliteLock(void* unused, int attempts);

ErrorKind KindOfSqliteCode(int code, ErrorKind otherwise);

}  // namespace calve::db
