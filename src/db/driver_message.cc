#include "db/driver_message.h"

#include <sqlite3.h>

#include <algorithm>

#include "base/fail.h"
#include "base/text.h"

namespace calve::db {

std::string OneLine(std::string_view message) {
  std::string line;
  for (const char c : Trim(message)) {
    if (!IsSpace(c) || !line.ends_with(' ')) line += IsSpace(c) ? ' ' : c;
  }
  return line;
}

ErrorKind KindOfFailure(std::string_view state, std::string_view message) {
  const auto is = [&](std::initializer_list<std::string_view> starts) {
    return std::ranges::any_of(starts, [&](auto start) { return state.starts_with(start); });
  };
  const auto says = [lower = Lower(message)](std::initializer_list<std::string_view> phrases) {
    return std::ranges::any_of(phrases, [&](auto words) { return Contains(lower, words); });
  };
  if (is({"28", "42501", "25006"})) return kDenied;
  if (is({"HYT"})) return kTimeout;
  if (is({"08S01", "08003", "08006", "08007", "40", "53", "55P03", "57P"})) return kUnavailable;
  if (!state.empty() && !is({"08", "HY000"})) return kQuery;
  if (says({"password", "authentication", "pg_hba", "permission denied"})) return kDenied;
  if (says({"timeout expired", "timed out"})) return kTimeout;
  const bool is_transient =
      says({"refused", "unreachable", "no route", "temporary failure", "reset by peer",
            "broken pipe", "closed the connection", "terminating connection", "eof detected",
            "connection has been", "connection lost", "the database system is", "too many",
            "connection slots", "is the server running"});
  return is_transient ? kUnavailable : kQuery;
}

ErrorKind KindOfSqliteCode(int code, ErrorKind otherwise) {
  if (code == SQLITE_BUSY || code == SQLITE_LOCKED || code == SQLITE_IOERR) return kUnavailable;
  if (code == SQLITE_FULL) return kNoSpace;
  return code == SQLITE_READONLY || code == SQLITE_PERM ? kDenied : otherwise;
}

}  // namespace calve::db
