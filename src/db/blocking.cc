#include "db/blocking.h"

#include <sqlite3.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace calve::db {
namespace {

Seconds GetSeconds(const Properties& properties, std::string_view key, std::string_view fallback) {
  const std::string text = GetText(properties, key, fallback);
  const double seconds = ParseNumber<double>(Trim(text)).value_or(0);
  if (!std::isgreater(seconds, 0) || seconds > 1e6)
    Fail(kInvalid, "the property {} must be a positive number of seconds, not '{}'", key, text);
  return Seconds(seconds);
}

}  // namespace

Seconds ConnectTimeout(const Properties& properties) {
  return GetSeconds(properties, "connect-timeout", "10");
}

Seconds RequestTimeout(const Properties& properties) {
  return GetSeconds(properties, "request-timeout", "30");
}

InterruptScope AnswerWithin(Seconds limit, std::string who) {
  return InterruptScope([limit, who = std::move(who), start = std::chrono::steady_clock::now()] {
    if (std::chrono::steady_clock::now() - start > limit)
      Fail(kTimeout, "{} did not answer within {} s", who, limit.count());
  });
}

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

}  // namespace calve::db
