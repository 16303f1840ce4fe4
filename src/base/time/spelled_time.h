#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/time/calendar.h"

// Dates and times as people and programs write them, beyond ISO 8601.
namespace calve::inline base {

// Whether the day or the month comes first in 01/03/2026. With kUnknown, such a date is read only
// if it is unambiguous: one of the two numbers is above 12, or they are equal.
enum class DayOrder { kUnknown, kDayFirst, kMonthFirst };

// Parses ISO 8601, 2026/03/01 8:30 PM, 1.3.2026, 20260301T083000Z, "Sun, 01 Mar 2026 08:30:00 GMT"
// and similar forms. The year must have four digits.
std::optional<Moment> ParseSpelledMoment(std::string_view text,
                                         DayOrder order = DayOrder::kUnknown);
// Parses a time such as "8:30 PM".
std::optional<Moment> ParseSpelledTimeOfDay(std::string_view text);

// Parses 20260301, perhaps followed by 0830, 083000 or 083000123.
std::optional<Moment> ParseDigitsAsMoment(std::string_view digits);

// `format` has the codes of strptime, and %f, %g or %n for the fraction of a second.
std::optional<Moment> ParseMomentByFormat(std::string_view text, const std::string& format);

}  // namespace calve::inline base
