#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/arithmetic.h"

namespace calve::inline base {

constexpr int64_t kSecondsPerDay = 86'400;
constexpr int64_t kMicrosPerSecond = 1'000'000;
constexpr int64_t kNanosPerSecond = 1'000'000'000;

// A day of the proleptic Gregorian calendar. std::chrono's years end at 32767; Iceberg's do not.
struct CivilDate {
  int64_t year;
  int month;
  int day;
};

CivilDate ToCivil(int64_t days_since_epoch);
// The days since 1970-01-01, if there is such a date.
std::optional<int64_t> ToDays(CivilDate date);

// A date or time as it was written. With an offset, `seconds` counts in UTC.
struct Moment {
  int64_t seconds = 0;
  int64_t nanos = 0;
  bool has_time = false;
  bool has_offset = false;
  int64_t offset_seconds = 0;

  __int128 TotalNanos() const { return (__int128{seconds} * kNanosPerSecond) + nanos; }
};

// ISO 8601: a date, then perhaps "T" or a space, a time and an offset.
std::optional<Moment> ParseMoment(std::string_view text);
// Parses only YYYY-MM-DD, several times as fast as ParseMoment.
bool ParseDay(std::string_view text, int32_t& days);
// "HH:MM[:SS[.fraction]]", as a moment of 1970-01-01.
std::optional<Moment> ParseTimeOfDay(std::string_view text);

std::string FormatDate(int64_t days_since_epoch);
std::string FormatTimeOfDay(int64_t ticks, int64_t ticks_per_second);
std::string FormatTimestamp(int64_t ticks, int64_t ticks_per_second);

}  // namespace calve::inline base
