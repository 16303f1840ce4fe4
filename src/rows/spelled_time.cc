#include "rows/spelled_time.h"

#include <algorithm>
#include <array>

#include "base/fail.h"
#include "base/text.h"

// Each spelling is rewritten as ISO 8601, whose parser then judges it.
namespace calve {
namespace {

constexpr std::array<std::string_view, 12> kMonths = {
    "january", "february", "march",     "april",   "may",      "june",
    "july",    "august",   "september", "october", "november", "december"};
constexpr std::array<std::string_view, 7> kWeekdays = {
    "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"};
constexpr const char* kDigits = "0123456789";

// From 1, or 0 if the word neither is one of the names nor shortens it.
int NumberOf(std::string_view word, const auto& names) {
  const auto found = std::ranges::find_if(
      names, [&](std::string_view name) { return word.size() >= 3 && name.starts_with(word); });
  return found == names.end() ? 0 : static_cast<int>(found - names.begin()) + 1;
}

Strings WordsAndNumbers(std::string_view text) {
  Strings parts;
  for (size_t i = 0; i < text.size(); ++i) {
    if (std::string_view(" ,./-").find(text[i]) != std::string_view::npos) continue;
    const bool continues =
        i > 0 && (IsDigit(text[i]) ? IsDigit(text[i - 1]) : IsLetter(text[i - 1]));
    (continues && !parts.empty() ? parts.back() : parts.emplace_back()) += text[i];
  }
  return parts;
}

std::string IsoDate(std::string_view text) {
  Strings numbers;
  int named_month = 0;
  for (const std::string& part : WordsAndNumbers(text)) {
    if (IsDigit(part[0])) {
      numbers.push_back(part);
    } else if (named_month == 0 && NumberOf(part, kMonths) != 0) {
      named_month = NumberOf(part, kMonths);
    } else if (NumberOf(part, kWeekdays) == 0 && part != "t") {
      return "";
    }
  }
  if (named_month != 0 && numbers.size() == 2)
    numbers.insert(numbers.begin() + 1, std::to_string(named_month));
  if (numbers.size() != 3) return "";
  if (numbers[0].size() != 4) {
    std::swap(numbers[0], numbers[2]);
    const int first = ParseNumber<int>(numbers[2]).value_or(0);
    const int second = ParseNumber<int>(numbers[1]).value_or(0);
    // With dots the day comes first everywhere. With slashes it depends on the country.
    if (named_month == 0 && text.find('.') == std::string_view::npos && first <= 12 &&
        first != second) {
      if (second <= 12) return "";
      std::swap(numbers[1], numbers[2]);
    }
  }
  return Format("{}-{:0>2}-{:0>2}", numbers[0], numbers[1], numbers[2]);
}

// "8:30 pm gmt+0100 (cet)" as "20:30+0100".
std::string IsoTime(std::string_view text) {
  const size_t end = std::min(text.find_first_not_of("0123456789:.,"), text.size());
  std::string clock(text.substr(0, end));
  std::string_view zone = Trim(text.substr(end, text.find_first_of("([", end) - end));
  if (zone.starts_with("am") || zone.starts_with("pm")) {
    const int hour = ParseNumber<int>(clock.substr(0, clock.find(':'))).value_or(0);
    if (hour < 1 || hour > 12) return "";
    clock.replace(0, clock.find(':'), std::to_string((hour % 12) + (zone[0] == 'p' ? 12 : 0)));
    zone = Trim(zone.substr(2));
  }
  if (zone == "utc" || zone == "gmt" || zone == "ut") return clock + "Z";
  if (zone.starts_with("utc") || zone.starts_with("gmt")) zone.remove_prefix(3);
  // Go follows the offset with the zone's name.
  const bool named = zone.find_first_of("+-") == 0 &&
                     zone.find_first_of(kDigits, zone.find(' ')) == std::string_view::npos;
  return clock + std::string(named ? zone.substr(0, zone.find(' ')) : zone);
}

// 20260301, perhaps followed by 083000 or T083000.
std::string FromCompact(std::string text) {
  if (text.size() >= 14 && IsDigit(text[8])) text.insert(8, "t");
  if (text.size() >= 15 && text[11] != ':') text.insert(13, ":").insert(11, ":");
  return text.insert(6, "-").insert(4, "-");
}

}  // namespace

std::optional<Moment> ParseSpelledMoment(std::string_view text) {
  constexpr size_t kLongest = 100;
  if (const auto moment = ParseMoment(text); moment || text.size() > kLongest) return moment;
  const std::string lower = Lower(text);
  const size_t digits = std::min(lower.find_first_not_of(kDigits), lower.size());
  if (digits == 8 || digits == 14) return ParseMoment(FromCompact(lower));
  const size_t colon = lower.find(':');
  if (colon == std::string::npos) return ParseMoment(IsoDate(lower));
  const size_t clock = lower.find_last_not_of(kDigits, colon - 1) + 1;
  return ParseMoment(IsoDate(lower.substr(0, clock)) + "T" + IsoTime(lower.substr(clock)));
}

std::optional<Moment> ParseSpelledTimeOfDay(std::string_view text) {
  return ParseTimeOfDay(IsoTime(Lower(text)));
}

}  // namespace calve
