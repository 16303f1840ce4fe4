#include "input/csv/cells.h"

#include <algorithm>
#include <set>

#include "input/scalar.h"

namespace calve::input {
namespace {

using enum TypeId;

constexpr size_t kLongestValue = 200;

bool IsBoolean(std::string_view text) {
  return (text.size() == 4 || text.size() == 5) && !IsNull(FromText(text, Primitive(kBoolean)));
}

// Turns full-width digits and the minus sign into ASCII, and Unicode digit separators into '.
std::string InAscii(std::string_view text) {
  if (std::ranges::all_of(text, [](char c) { return c >= 0; })) return std::string(text);
  std::u32string points = ToCodePoints(text);
  for (char32_t& point : points) {
    if (point >= U'＋' && point <= U'９') point -= U'０' - U'0';
    if (point == U'−') point = U'-';
    if (point == U'\u00A0' || point == U'\u202F' || point == U'\u2009' || point == U'’')
      point = U'\'';
  }
  return FromCodePoints(points);
}

struct Numeral {
  std::string plain;  // With a decimal point and no thousands marks.
  bool may_be_code = false;
};

// Moves a whole part such as "1,234,567" from `text` to `digits`, as far as its groups are regular.
// Returns the thousands mark, or 0.
char TakeWhole(std::string_view& text, char decimal_mark, std::string& digits) {
  const auto take_run = [&] {
    const size_t size = std::min(text.find_first_not_of("0123456789"), text.size());
    digits += text.substr(0, size);
    text.remove_prefix(size);
    return size;
  };
  const size_t first = take_run();
  if (text.empty() || first == 0 || first > 3 || digits[0] == '0' || text[0] == decimal_mark ||
      !Contains(",.' ", text[0]))
    return 0;
  const char mark = text[0];
  // In India all groups but the last have two digits.
  while (mark == ',' && first < 3 && text.size() > 6 && text[0] == mark && IsDigit(text[1]) &&
         IsDigit(text[2]) && text[3] == mark) {
    digits += text.substr(1, 2);
    text.remove_prefix(3);
  }
  while (text.size() > 3 && text[0] == mark && std::ranges::all_of(text.substr(1, 3), IsDigit)) {
    digits += text.substr(1, 3);
    text.remove_prefix(4);
  }
  return mark;
}

std::optional<Numeral> ParseNumeral(std::string_view given, char decimal_mark) {
  if (given.empty() || given.size() > kLongestValue) return std::nullopt;
  const std::string ascii = InAscii(given);
  std::string_view text = ascii;
  // Accountants write negative numbers as (7) or 7-.
  const bool is_bracketed = text.starts_with('(') && text.ends_with(')');
  const bool has_late_sign = is_bracketed || text.ends_with('-');
  const bool is_negative = has_late_sign || text[0] == '-';
  const bool has_plus = !has_late_sign && text[0] == '+';
  if (has_late_sign) text.remove_suffix(1);
  if (is_bracketed || has_plus || (is_negative && !has_late_sign)) text.remove_prefix(1);

  std::string digits;
  const char group_mark = TakeWhole(text, decimal_mark, digits);
  const size_t whole_digits = digits.size();
  const bool has_fraction = text.starts_with(decimal_mark);
  if (has_fraction) digits += '.';
  digits += text.substr(has_fraction ? 1 : 0);
  const size_t exponent = digits.find_first_of("eE");
  if (!ParseScaled(digits, 0) || (!text.empty() && !has_fraction && exponent != whole_digits) ||
      (whole_digits == 0 && !has_fraction) || (decimal_mark == ',' && digits.ends_with('.')))
    return std::nullopt;
  const bool has_bare_exponent = exponent != std::string::npos && IsDigit(digits[exponent + 1]);
  // Four groups could be an IP address, and groups between spaces a phone number.
  const bool has_odd_groups = group_mark == ' ' || (group_mark == '.' && whole_digits > 9);
  return Numeral{
      (is_negative ? "-" : "") + digits,
      !has_fraction && (has_late_sign || has_plus || has_bare_exponent || has_odd_groups)};
}

std::optional<Moment> ParseByFormats(std::string_view text, const CellStyle& style) {
  for (const std::string* format : {&style.date_format, &style.timestamp_format}) {
    if (format->empty()) continue;
    if (const auto moment = ParseMomentByFormat(text, *format)) return moment;
  }
  return std::nullopt;
}

// Keeps versions, part numbers and lists of numbers from being taken for dates.
bool IsPlausibleDate(std::string_view text, const Moment& moment) {
  const int64_t year = ToCivil(FloorDivide(moment.seconds, kSecondsPerDay)).year;
  const std::string_view date = text.substr(0, 10);
  if (moment.has_time || std::ranges::any_of(text, IsLetter)) return true;
  const size_t first = date.find_first_not_of("0123456789");
  if (first == std::string_view::npos || std::ranges::count(text, date[first]) != 2) return false;
  const bool is_version = date[first] == '.' && first == 4 && text.size() < 10;
  return date[first] != ' ' && date[first] != ',' && !is_version &&
         ((year >= 1700 && year < 2200) || year == 9999 || (year == 1 && text.size() == 10));
}

// Whether the text is a date such as 15/03/26 or 15-Mar-26, where either end could be the year.
bool HasShortYear(std::string_view text) {
  const size_t colon = text.find(':');
  const std::string_view date =
      colon == std::string_view::npos ? text : text.substr(0, text.rfind(' ', colon));
  if (date.size() < 6 || date.size() > 9 || !IsDigit(date[0])) return false;
  const size_t year = date.size() - 2;
  if (!Contains("/-. ", date[year - 1]) || (date[year - 1] == '.' && date.size() < 8)) return false;
  const std::string longer = std::string(date).insert(year, "20");
  return std::ranges::any_of(std::array{DayOrder::kDayFirst, DayOrder::kMonthFirst},
                             [&](DayOrder order) {
                               const auto moment = ParseSpelledMoment(longer, order);
                               return moment && IsPlausibleDate(longer, *moment);
                             });
}

Value ToNumber(std::string_view text, const Type& type, const CellStyle& style) {
  if (IsNotFinite(text)) return columns::FitNumber(text, type);
  const std::optional<Numeral> numeral = ParseNumeral(text, style.decimal_mark);
  if (!numeral ||
      (!style.is_declared && (columns::IsCode(text) || columns::IsCode(numeral->plain))))
    return {};
  const bool may_round =
      style.is_declared && numeral->plain.find_first_of(".eE") != std::string::npos;
  return may_round ? FromText(numeral->plain, type) : columns::FitNumber(numeral->plain, type);
}

void KeepFirst(std::optional<Example>& first, std::string_view text, int64_t row) {
  if (!first) first = {columns::Excerpt(text), row};
}

}  // namespace

Value ParseCell(std::string_view text, const Type& type, const CellStyle& style) {
  if (type.id == kString) return std::string(text);
  text = Trim(text);
  if (type.IsNumber()) return ToNumber(text, type, style);
  if (type.id == kDate || type.IsTimestamp()) {
    std::optional<Moment> moment = ParseByFormats(text, style);
    if (!moment) moment = ParseSpelledMoment(text, style.day_order);
    if (moment) return columns::FitMoment(*moment, type);
    // A number may count seconds or a spreadsheet's days, or be a date such as 2026031420.
    if (!style.is_declared || !(ParseNumber<double>(text).value_or(0) >= 1e8)) return {};
  }
  const Converted converted = Convert({.kind = Scalar::kString, .text = text}, type);
  return converted.rounded ? Value{} : converted.value;
}

void AddPlainCell(std::string_view text, columns::Shape& values) {
  const std::optional<Numeral> numeral = ParseNumeral(text, '.');
  if (numeral && numeral->plain == text && !numeral->may_be_code && !columns::IsCode(text))
    return values.AddNumber(text);
  values.kinds |=
      IsBoolean(text) ? columns::kBooleans : KindOf(Scalar{.kind = Scalar::kString, .text = text});
}

bool LooksLikeNumber(std::string_view text) {
  return ParseNumeral(text, '.') || ParseNumeral(text, ',');
}

bool IsNotFinite(std::string_view text) {
  if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
  return text == "NaN" || text == "nan" || text == "inf" || text == "Inf" || text == "Infinity";
}

bool SaysMissing(std::string_view text) {
  static const std::set<std::string> kWords = {"n/a", "na", "null", "none", "nil", "-",
                                               "--",  "?",  "\\n",  "tbd",  "#n/a"};
  return kWords.contains(Lower(text));
}

bool LooksLikeData(std::string_view text) {
  CellSurvey survey;
  survey.Add(text, 0, {.decimal_mark = 0});
  return survey.non_texts > 0 || survey.has_codes || ParseTimeOfDay(text);
}

void CellSurvey::Add(std::string_view text, int64_t row, const CellStyle& given) {
  text = Trim(text);
  if (text.empty()) {
    has_empty_text = true;
    return;
  }
  const bool has_format = !given.date_format.empty() || !given.timestamp_format.empty();
  Family family = kMomentFamily;
  if (const auto moment = has_format ? ParseByFormats(text, given) : std::nullopt) {
    has_given_format = true;
    values.kinds |= columns::KindOf(*moment);
  } else if (int32_t day = 0; ParseDay(text, day)) {
    values.kinds |= columns::kDates;
  } else if (AddPlainNumber(text, row, given)) {
    family = kNumberFamily;
  } else if (AddMoment(text, row)) {
    family = kMomentFamily;
  } else if (AddNumber(text, row, given)) {
    family = kNumberFamily;
  } else if (IsBoolean(text)) {
    family = kBooleanFamily;
    values.kinds |= columns::kBooleans;
  } else {
    ++texts;
    return KeepFirst(first_text, text, row);
  }
  if (has_codes) return;
  ++non_texts;
  KeepFirst(IsNotFinite(text) ? first_not_finite : first_of_family[family], text, row);
}

// The fast path for most numbers: a few digits, and perhaps a point.
bool CellSurvey::AddPlainNumber(std::string_view text, int64_t row, const CellStyle& given) {
  const size_t sign = text[0] == '-' ? 1 : 0;
  size_t point = sign;
  while (point < text.size() && IsDigit(text[point])) ++point;
  if (point == sign || text.size() > 15 || (text[sign] == '0' && point > sign + 1)) return false;
  const int whole = text[sign] == '0' ? 0 : static_cast<int>(point - sign);
  if (point == text.size()) {
    values.kinds |= columns::kLongs;
    values.digits.whole = std::max(values.digits.whole, whole);
    return true;
  }
  const std::string_view fraction = text.substr(point + 1);
  const int shown = static_cast<int>(fraction.size());
  // Once the point is proven, a value that could have thousands marks tells nothing new.
  const bool could_group = shown == 3 && whole > 0 && whole <= 3 && !marks.proofs[kPoint];
  if (text[point] != '.' || given.decimal_mark == ',' || could_group ||
      !std::ranges::all_of(fraction, IsDigit))
    return false;
  KeepFirst(marks.proofs[kPoint], text, row);
  numbers[kPoint].kinds |= columns::kFractions;
  numbers[kPoint].digits.Merge(
      {whole, static_cast<int>(fraction.find_last_not_of('0') + 1), shown});
  return true;
}

bool CellSurvey::AddNumber(std::string_view text, int64_t row, const CellStyle& given) {
  if (IsNotFinite(text)) {
    values.AddNumber(text);
    return true;
  }
  std::array<std::optional<Numeral>, 2> ways;
  if (given.decimal_mark != ',') ways[kPoint] = ParseNumeral(text, '.');
  if (given.decimal_mark != '.') ways[kComma] = ParseNumeral(text, ',');
  const std::optional<Numeral>& any = ways[kPoint] ? ways[kPoint] : ways[kComma];
  if (!any) return false;
  has_codes = has_codes || columns::IsCode(text) || columns::IsCode(any->plain);
  if (any->may_be_code) KeepFirst(possible_code, text, row);
  if (ways[kPoint] && ways[kComma] && ways[kPoint]->plain == ways[kComma]->plain) {
    // A possible code such as 12E3 is kept apart, so that it does not count as a fraction.
    columns::Shape& shape = any->may_be_code ? possible_code_values : values;
    shape.AddNumber(any->plain);
    return true;
  }
  for (const Way way : {kPoint, kComma}) {
    if (!ways[way]) continue;
    numbers[way].AddNumber(ways[way]->plain);
    KeepFirst(ways[1 - way] ? marks.ambiguous : marks.proofs[way], text, row);
  }
  has_ambiguous_comma =
      has_ambiguous_comma || (ways[kPoint] && ways[kComma] && Contains(text, ','));
  return true;
}

bool CellSurvey::AddMoment(std::string_view text, int64_t row) {
  if (const auto moment = ParseMoment(text)) {
    values.kinds |= columns::KindOf(*moment);
    return true;
  }
  // A date has at least two characters that are not digits, unless it is like 20260301T0830.
  if (text.size() < 6 || text.size() > kLongestValue || std::ranges::none_of(text, IsDigit) ||
      (std::ranges::count_if(text, IsDigit) + 2 > std::ssize(text) && text.find('T') != 8))
    return false;
  std::array ways = {ParseSpelledMoment(text, DayOrder::kDayFirst), std::optional<Moment>()};
  // Where one order is proven, the other matters only for a date that fails in it.
  if (!ways[kDayFirst] || !days.proofs[kDayFirst])
    ways[kMonthFirst] = ParseSpelledMoment(text, DayOrder::kMonthFirst);
  const std::optional<Moment>& any = ways[kDayFirst] ? ways[kDayFirst] : ways[kMonthFirst];
  if (!any || !IsPlausibleDate(text, *any)) {
    if (!HasShortYear(text)) return false;
    KeepFirst(short_year, text, row);
    values.kinds |= columns::kDates;
    return true;
  }
  values.kinds |= columns::KindOf(*any);
  if (!ways[kDayFirst] || !ways[kMonthFirst]) {
    KeepFirst(days.proofs[ways[kDayFirst] ? kDayFirst : kMonthFirst], text, row);
  } else if (ways[kDayFirst]->seconds != ways[kMonthFirst]->seconds) {
    KeepFirst(days.ambiguous, text, row);
  }
  return true;
}

std::array<std::optional<Example>*, 13> CellSurvey::Examples() {
  return {&marks.proofs[0], &marks.proofs[1],    &marks.ambiguous,    &days.proofs[0],
          &days.proofs[1],  &days.ambiguous,     &short_year,         &possible_code,
          &first_text,      &first_of_family[0], &first_of_family[1], &first_of_family[2],
          &first_not_finite};
}

void CellSurvey::Merge(CellSurvey later) {
  values.MergeValues(later.values);
  possible_code_values.MergeValues(later.possible_code_values);
  for (const Way way : {kPoint, kComma}) numbers[way].MergeValues(later.numbers[way]);
  const auto own = Examples();
  const auto others = later.Examples();
  for (size_t i = 0; i < own.size(); ++i) {
    if (!*own[i]) *own[i] = std::move(*others[i]);
  }
  texts += later.texts;
  non_texts += later.non_texts;
  has_ambiguous_comma = has_ambiguous_comma || later.has_ambiguous_comma;
  has_given_format = has_given_format || later.has_given_format;
  has_codes = has_codes || later.has_codes;
  has_empty_text = has_empty_text || later.has_empty_text;
}

}  // namespace calve::input
