#include "base/time/calendar.h"

#include <chrono>

#include "base/byte_mask.h"
#include "base/fail.h"
#include "base/text.h"

namespace calve::inline base {
namespace {

// The calendar repeats every 400 years, which brings any date into std::chrono's range.
constexpr int64_t kYearsPerEra = 400;
constexpr int64_t kDaysPerEra = 146'097;

class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  bool AtEnd() const { return rest_.empty(); }
  bool AtDigit() const { return !rest_.empty() && IsDigit(rest_[0]); }

  bool Accept(char c) {
    if (!rest_.starts_with(c)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  bool AcceptRest(std::string_view word) {
    if (rest_ != word) return false;
    rest_ = {};
    return true;
  }

  // Reads a number of `fewest` to `most` digits. Returns -1 if there are too few.
  int Digits(int fewest, int most) {
    int value = 0;
    int count = 0;
    for (; count < most && AtDigit(); ++count) {
      value = (value * 10) + (rest_[0] - '0');
      rest_.remove_prefix(1);
    }
    return count >= fewest ? value : -1;
  }

 private:
  std::string_view rest_;
};

std::optional<int64_t> ReadDays(Scanner& in) {
  const bool negative = in.Accept('-');
  const int year = in.Digits(4, negative || in.Accept('+') ? 7 : 4);
  if (year < 0 || !in.Accept('-')) return std::nullopt;
  const int month = in.Digits(2, 2);
  if (!in.Accept('-')) return std::nullopt;
  return ToDays({.year = negative ? -year : year, .month = month, .day = in.Digits(2, 2)});
}

bool ReadTime(Scanner& in, Moment& moment) {
  const int hour = in.Digits(1, 2);
  if (hour < 0 || hour > 23 || !in.Accept(':')) return false;
  const int minute = in.Digits(2, 2);
  const bool has_seconds = in.Accept(':');
  const int second = has_seconds ? in.Digits(2, 2) : 0;
  if (minute < 0 || minute > 59 || second < 0 || second > 59) return false;
  if (has_seconds && (in.Accept('.') || in.Accept(','))) {
    if (!in.AtDigit()) return false;
    for (int64_t unit = kNanosPerSecond / 10; in.AtDigit(); unit /= 10) {
      const int digit = in.Digits(1, 1);
      if (unit == 0 && digit != 0) return false;
      moment.nanos += digit * unit;
    }
  }
  moment.seconds += (hour * 3600) + (minute * 60) + second;
  moment.has_time = true;
  return true;
}

bool ReadOffset(Scanner& in, Moment& moment) {
  moment.has_offset = true;
  in.Accept(' ');
  if (in.Accept('Z') || in.Accept('z') || in.AcceptRest("UTC") || in.AcceptRest("GMT")) return true;
  const bool west = in.Accept('-');
  if (!west && !in.Accept('+')) return false;
  const int hours = in.Digits(2, 2);
  const int minutes = in.Accept(':') || in.AtDigit() ? in.Digits(2, 2) : 0;
  moment.offset_seconds = int64_t{west ? -60 : 60} * ((hours * 60) + minutes);
  moment.seconds -= moment.offset_seconds;
  return hours >= 0 && hours <= 18 && minutes >= 0 && minutes <= 59;
}

}  // namespace

CivilDate ToCivil(int64_t days_since_epoch) {
  const int64_t era = FloorDivide(days_since_epoch, kDaysPerEra);
  const std::chrono::year_month_day date{
      std::chrono::sys_days{std::chrono::days{days_since_epoch - (era * kDaysPerEra)}}};
  return {.year = int{date.year()} + (era * kYearsPerEra),
          .month = static_cast<int>(unsigned{date.month()}),
          .day = static_cast<int>(unsigned{date.day()})};
}

std::optional<int64_t> ToDays(CivilDate date) {
  const int64_t era = FloorDivide(date.year, kYearsPerEra);
  const auto in_era =
      std::chrono::year(static_cast<int>(date.year - (era * kYearsPerEra))) / date.month / date.day;
  if (!in_era.ok()) return std::nullopt;
  return std::chrono::sys_days{in_era}.time_since_epoch().count() + (era * kDaysPerEra);
}

bool ParseDay(std::string_view text, int32_t& days) {
  if (text.size() != 10 || text[4] != '-' || text[7] != '-') return false;
  // The eight digits are checked and paired at once.
  const uint64_t digits =
      (Load<uint32_t>(text.data()) | (uint64_t{Load<uint16_t>(&text[5])} << 32) |
       (uint64_t{Load<uint16_t>(&text[8])} << 48)) ^
      (kEachByte * '0');
  if ((((digits + (kEachByte * 0x76)) | digits) & (kEachByte * 0x80)) != 0) return false;
  const auto pairs = std::bit_cast<std::array<uint8_t, 8>>((digits * 10) + (digits >> 8));
  const uint32_t year = (pairs[0] * 100) + pairs[2];
  const uint32_t month = pairs[4] - 1;
  const uint32_t day = pairs[6] - 1;
  if (month >= 12) return false;
  static constexpr std::array<uint32_t, 13> kDaysBefore = {0,   31,  59,  90,  120, 151, 181,
                                                           212, 243, 273, 304, 334, 365};
  // Counts the leap days up to this month's start, from an era earlier so that none is negative.
  const uint32_t years = year + kYearsPerEra - uint32_t{month < 2};
  const uint32_t leap_days = (years / 4) - (years / 100) + (years / 400);
  days = static_cast<int32_t>((year * 365) + leap_days + kDaysBefore[month] + day) - 719'624;
  return day < kDaysBefore[month + 1] - kDaysBefore[month] ||
         (month == 1 && day == 28 && std::chrono::year(static_cast<int>(year)).is_leap());
}

[[gnu::flatten]] std::optional<Moment> ParseMoment(std::string_view text) {
  int32_t day = 0;
  const bool is_usual = ParseDay(text.substr(0, 10), day);
  Scanner in(text.substr(is_usual ? 10 : 0));
  const std::optional<int64_t> days = is_usual ? day : ReadDays(in);
  if (!days) return std::nullopt;

  Moment moment{.seconds = *days * kSecondsPerDay};
  if (in.AtEnd()) return moment;
  if (!(in.Accept('T') || in.Accept(' ') || in.Accept('t')) || !ReadTime(in, moment)) return {};
  if (!in.AtEnd() && !(ReadOffset(in, moment) && in.AtEnd())) return std::nullopt;
  return moment;
}

std::optional<Moment> ParseTimeOfDay(std::string_view text) {
  Scanner in(text);
  Moment moment;
  if (!ReadTime(in, moment) || !in.AtEnd()) return std::nullopt;
  return moment;
}

std::string FormatDate(int64_t days_since_epoch) {
  const auto [year, month, day] = ToCivil(days_since_epoch);
  if (year < 0 || year > 9999) return Format("{:+05}-{:02}-{:02}", year, month, day);
  return Format("{:04}-{:02}-{:02}", year, month, day);
}

std::string FormatTimeOfDay(int64_t ticks, int64_t ticks_per_second) {
  const int64_t seconds = ticks / ticks_per_second;
  const int64_t nanos = ticks % ticks_per_second * (kNanosPerSecond / ticks_per_second);
  std::string text = Format("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
  if (nanos == 0) return text;
  return text + (nanos % 1000 == 0 ? Format(".{:06}", nanos / 1000) : Format(".{:09}", nanos));
}

std::string FormatTimestamp(int64_t ticks, int64_t ticks_per_second) {
  const int64_t ticks_per_day = ticks_per_second * kSecondsPerDay;
  const int64_t in_day = ((ticks % ticks_per_day) + ticks_per_day) % ticks_per_day;
  return FormatDate(FloorDivide(ticks, ticks_per_day)) + "T" +
         FormatTimeOfDay(in_day, ticks_per_second);
}

}  // namespace calve::inline base
