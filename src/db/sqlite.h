#pragma once

#include "calve/error.h"

// What the SQLite catalog and the SQLite source share.
namespace calve::db {

// A busy handler. SQLite's own would sleep through Ctrl-C and deadlines. It gives up in a minute.
int WaitForSqliteLock(void* unused, int attempts);

ErrorKind KindOfSqliteCode(int code, ErrorKind otherwise);

}  // namespace calve::db
