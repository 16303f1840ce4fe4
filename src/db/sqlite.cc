#include "db/sqlite.h"

#include <sqlite3.h>

#include <algorithm>

#include "base/fail.h"
#include "base/threads/interrupt.h"

namespace calve::db {

int WaitForSqliteLock(void*, int attempts) {
  constexpr int kLongestSleepMs = 20;
  try {
    CheckInterrupt();
  } catch (...) {
    return 0;
  }
  sqlite3_sleep(std::min(attempts + 1, kLongestSleepMs));
  return attempts < 60'000 / kLongestSleepMs ? 1 : 0;
}

ErrorKind KindOfSqliteCode(int code, ErrorKind otherwise) {
  if (code == SQLITE_BUSY || code == SQLITE_LOCKED || code == SQLITE_IOERR) return kUnavailable;
  if (code == SQLITE_FULL) return kNoSpace;
  return code == SQLITE_READONLY || code == SQLITE_PERM ? kDenied : otherwise;
}

}  // namespace calve::db
