#pragma once

#include <optional>
#include <string_view>

#include "base/calendar.h"

namespace calve {

// ISO 8601 and the other usual spellings, such as 2026/03/01 8:30 PM, 1.3.2026, 20260301T083000Z
// and "Sun, 01 Mar 2026 08:30:00 GMT". 01/03/2026 could be either of two days, and so is neither.
std::optional<Moment> ParseSpelledMoment(std::string_view text);
std::optional<Moment> ParseSpelledTimeOfDay(std::string_view text);

}  // namespace calve
