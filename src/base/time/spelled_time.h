#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/time/calendar.h"

// Dates and times as people and programs write them, beyond ISO 8601.
namespace calve::inline base {

// Which comes first in 01/03/2026. If that is unknown, such a date is read only where one of the
// two numbers can be no month.
enum class DayOrder { kUnknown, kDayFirst, kMonthFirst };

// ISO 8601, 2026/03/01 8:30 PM, 1.3.2026, 20260301T083000Z, "Sun, 01 Mar 2026 08:30:00 GMT" and
// their kin. The year has four digits.
std::optional<Moment> ParseSpelledMoment(std::string_view text,
                                         DayOrder order = DayOrder::kUnknown);
// Such as "8:30 PM".
std::optional<Moment> ParseSpelledTimeOfDay(std::string_view text);

// 20260301, perhaps followed by 0830, 083000 or 083000123.
std::optional<Moment> ParseDigitsAsMoment(std::string_view digits);

// By the codes of strptime, with %f, %g or %n for the fraction of a second.
std::optional<Moment> ParseMomentByFormat(std::string_view text, const std::string& format);

}  // namespace calve::inline base
