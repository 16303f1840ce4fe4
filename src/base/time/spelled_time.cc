#include "base/time/spelled_time.h"

#include <algorithm>
#include <array>
#include <ctime>

#include "base/text.h"

// Each spelling is rewritten as ISO 8601, which ParseMoment then validates.
namespace calve::inline base {
namespace {

constexpr size_t kLongest = 100;
constexpr std::array<std::string_view, 12> kMonths = {
    "january", "february", "march",     "april",   "may",      "june",
    "july",    "august",   "september", "october", "november", "december"};
constexpr std::array<std::string_view, 7> kWeekdays = {
    "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"};
constexpr const char* kDigits = "0123456789";

// Returns the position, from 1, of the name that `word` is or abbreviates, or 0 if there is none.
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

std::string IsoDate(std::string_view text, DayOrder order) {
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
    if (named_month != 0 || text.find('.') != std::string_view::npos) order = DayOrder::kDayFirst;
    if (order == DayOrder::kUnknown && first <= 12 && first != second) {
      if (second <= 12) return "";
      order = DayOrder::kMonthFirst;
    }
    if (order == DayOrder::kMonthFirst) std::swap(numbers[1], numbers[2]);
  }
  return Format("{}-{:0>2}-{:0>2}", numbers[0], numbers[1], numbers[2]);
}

// Rewrites "8:30 pm gmt+0100 (cet)" as "20:30+0100".
std::string IsoTime(std::string_view text) {
  const size_t end = std::min(text.find_first_not_of("0123456789:.,"), text.size());
  std::string clock(text.substr(0, end));
  std::string_view zone = Trim(text.substr(end));
  if (zone.starts_with("am") || zone.starts_with("pm")) {
    const int hour = ParseNumber<int>(clock.substr(0, clock.find(':'))).value_or(0);
    if (hour < 1 || hour > 12) return "";
    clock.replace(0, clock.find(':'), std::to_string((hour % 12) + (zone[0] == 'p' ? 12 : 0)));
    zone = Trim(zone.substr(2));
  }
  // Brackets hold either the zone itself, or a name for the offset that comes before them.
  const size_t bracket = zone.find_first_of("([");
  zone =
      Trim(bracket == 0 ? zone.substr(1, zone.find_first_of(")]") - 1) : zone.substr(0, bracket));
  if (zone == "utc" || zone == "gmt" || zone == "ut") return clock + "Z";
  if (zone.starts_with("utc") || zone.starts_with("gmt")) zone.remove_prefix(3);
  // The Go language prints the zone's name after the offset.
  const bool named = zone.find_first_of("+-") == 0 &&
                     zone.find_first_of(kDigits, zone.find(' ')) == std::string_view::npos;
  return clock + std::string(named ? zone.substr(0, zone.find(' ')) : zone);
}

// Inserts ISO 8601's separators into 20260301, perhaps followed by 0830, 083000 or T083000.
std::string FromCompact(std::string text) {
  if (text.size() >= 12 && IsDigit(text[8])) text.insert(8, "t");
  if (text.size() >= 13 && IsDigit(text[11])) {
    if (text.size() >= 15 && IsDigit(text[13])) text.insert(13, ":");
    text.insert(11, ":");
  }
  return text.insert(6, "-").insert(4, "-");
}

// A shortcut for 1/3/2026 and 1.3.2026 with a plain time, of which a file may have millions.
std::optional<Moment> ParseYearLast(std::string_view text, DayOrder order) {
  std::array<char, kLongest + 2> iso = {"0000-00-00"};
  if (text.substr(0, 3).find('.') != std::string_view::npos) order = DayOrder::kDayFirst;
  const auto take = [&](size_t end) {
    const size_t size = text.size() > 2 && IsDigit(text[1]) ? 2 : 1;
    if (text.size() <= size || std::string_view("/.-").find(text[size]) == std::string_view::npos)
      return false;
    text.copy(&iso[end - size], size);
    text.remove_prefix(size + 1);
    return true;
  };
  const bool day_first = order == DayOrder::kDayFirst;
  if (order == DayOrder::kUnknown || !take(day_first ? 10 : 7) || !take(day_first ? 7 : 10) ||
      text.size() < 4)
    return std::nullopt;
  text.copy(iso.data(), 4);
  return ParseMoment({iso.data(), 10 + text.copy(&iso[10], iso.size() - 10, 4)});
}

}  // namespace

std::optional<Moment> ParseSpelledMoment(std::string_view text, DayOrder order) {
  if (const auto moment = ParseMoment(text); moment || text.size() > kLongest) return moment;
  if (const auto moment = ParseYearLast(text, order)) return moment;
  const std::string lower = Lower(text);
  const size_t digits = std::min(lower.find_first_not_of(kDigits), lower.size());
  if (digits == lower.size()) return ParseDigitsAsMoment(lower);
  if (digits == 8 || digits == 14) return ParseMoment(FromCompact(lower));
  const size_t colon = lower.find(':');
  if (colon == std::string::npos) return ParseMoment(IsoDate(lower, order));
  const size_t clock = lower.find_last_not_of(kDigits, colon - 1) + 1;
  return ParseMoment(IsoDate(lower.substr(0, clock), order) + "T" + IsoTime(lower.substr(clock)));
}

std::optional<Moment> ParseSpelledTimeOfDay(std::string_view text) {
  return ParseTimeOfDay(IsoTime(Lower(text)));
}

std::optional<Moment> ParseDigitsAsMoment(std::string_view digits) {
  // Twelve digits may also count the milliseconds from 1970 to the 1990s.
  const bool is_minute = digits.size() == 12 && digits >= "19" && digits < "22";
  if ((digits.size() != 8 && !is_minute && digits.size() != 14 && digits.size() != 17) ||
      !std::ranges::all_of(digits, IsDigit))
    return std::nullopt;
  std::string text(digits);
  return ParseMoment(FromCompact(digits.size() == 17 ? text.insert(14, ".") : text));
}

std::optional<Moment> ParseMomentByFormat(std::string_view text, const std::string& format) {
  const auto offset_of = [&](std::initializer_list<const char*> codes) {
    size_t first = std::string::npos;
    for (const char* code : codes) first = std::min(first, format.find(code));
    return first;
  };
  const std::string terminated(text);
  const size_t fraction = offset_of({"%f", "%g", "%n"});
  std::tm parts{.tm_mday = 1, .tm_year = 70};
  Moment moment{.has_time = offset_of({"%H", "%-H", "%I", "%-I", "%T", "%X"}) != std::string::npos,
                .has_offset = offset_of({"%z"}) != std::string::npos};
  const char* rest = strptime(terminated.c_str(), format.substr(0, fraction).c_str(), &parts);
  if (rest != nullptr && fraction != std::string::npos) {
    for (int64_t unit = kNanosPerSecond / 10; unit > 0 && IsDigit(*rest); unit /= 10)
      moment.nanos += (*rest++ - '0') * unit;
    rest = strptime(rest, &format[fraction + 2], &parts);
  }
  const auto days =
      ToDays({.year = parts.tm_year + 1900, .month = parts.tm_mon + 1, .day = parts.tm_mday});
  if (rest != terminated.c_str() + terminated.size() || !days || parts.tm_sec > 59)
    return std::nullopt;
  // strptime's %Y reads "26" as the year 26, so an early year must be written with four digits.
  if (parts.tm_year < -900 && text.find(Format("{:04}", parts.tm_year + 1900)) == std::string::npos)
    return std::nullopt;
  moment.offset_seconds = parts.tm_gmtoff;
  moment.seconds = (*days * kSecondsPerDay) + (parts.tm_hour * 3600) + (parts.tm_min * 60) +
                   parts.tm_sec - parts.tm_gmtoff;
  return moment;
}

}  // namespace calve::inline base
