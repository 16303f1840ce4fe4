#include "columns/typing/typing.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <unordered_map>

#include "base/time/spelled_time.h"
#include "columns/column.h"
#include "format/validity.h"

namespace calve::columns {
namespace {

using enum TypeId;

constexpr int64_t kLargestExactLong = int64_t{1} << 53;

bool IsWhole(std::string_view number) {
  return std::ranges::all_of(number, [](char c) { return IsDigit(c) || c == '-' || c == '+'; });
}

// Returns the digits without the sign, the point, the exponent, and the zeros at either end.
std::string SignificantDigits(std::string_view number) {
  std::string digits;
  for (const char c : number) {
    if (c == 'e' || c == 'E') break;
    if (IsDigit(c) && (c != '0' || !digits.empty())) digits += c;
  }
  digits.erase(digits.find_last_not_of('0') + 1);
  return digits;
}

template <class T>
Value FitFloating(std::string_view text) {
  const std::optional<T> number = ParseNumber<T>(text);
  if (!number) return {};
  const double value = *number;
  if (!std::isfinite(value) ||
      (text.size() <= std::numeric_limits<T>::digits10 && (value == 0 || std::isnormal(*number))))
    return value;
  std::array<char, 320> buffer{};
  const std::string_view shortest(buffer.data(),
                                  std::to_chars(buffer.begin(), buffer.end(), *number).ptr);
  if (shortest == text && !IsWhole(text)) return value;
  const std::string digits = SignificantDigits(text);
  const auto prints_it = [&](auto... format) {
    const auto [end, error] = std::to_chars(buffer.begin(), buffer.end(), *number, format...);
    return error == std::errc() && SignificantDigits({buffer.begin(), end}) == digits;
  };
  if (IsWhole(text)) return prints_it(std::chars_format::fixed, 0) ? value : Value{};
  if (prints_it(std::chars_format::scientific)) return value;
  // Programs print 0.1 as 0.10000000000000001, so such digits are accepted. Amounts in the
  // trillions are not, because they would match by chance.
  const bool is_amount = std::abs(value) >= 1e12 && text.find_first_of("eE") == std::string::npos;
  return !is_amount && prints_it(std::chars_format::scientific, static_cast<int>(digits.size()) - 1)
             ? value
             : Value{};
}

// A long double holds every long and every double.
Value FitBinary(long double exact, const Type& to) {
  if (to.IsFloating()) {
    if (to.id == kFloat && std::isfinite(exact) &&
        std::abs(exact) > std::numeric_limits<float>::max())
      return {};
    const double rounded = to.id == kFloat ? static_cast<float>(exact) : static_cast<double>(exact);
    return rounded == exact || std::isnan(rounded) ? rounded : Value{};
  }
  if (!(std::abs(exact) < 1e38L) || std::trunc(exact) != exact) return {};
  Int128 scaled = 0;
  if (__builtin_mul_overflow(static_cast<Int128>(exact), PowerOfTen(to.scale), &scaled)) return {};
  return FromInteger(scaled, to);
}

Value NumberAs(const Value& value, const Type& from, const Type& to) {
  if (const auto* whole = std::get_if<int64_t>(&value)) return FitBinary(*whole, to);
  const auto* real = std::get_if<double>(&value);
  if (real != nullptr && (to.id != kDecimal || std::trunc(*real) == *real))
    return FitBinary(*real, to);
  // A double prints with the fewest digits that give it back, which are those that somebody typed.
  std::string text = ToText(value, from);
  if (from.scale > 0 && text.find_last_not_of('0') == text.find('.')) text.erase(text.find('.'));
  return FitNumber(text, to);
}

void AddValue(Shape& shape, const Value& value, const Type& type) {
  if (type.IsTimestamp()) {
    const int64_t ticks = std::get<int64_t>(value);
    const bool is_midnight = ticks % (kSecondsPerDay * type.TicksPerSecond()) == 0;
    shape.kinds |= KindOf(Moment{.nanos = type.HasNanos() ? ticks % 1000 : 0,
                                 .has_time = !is_midnight,
                                 .has_offset = type.HasZone()});
  } else if (type.IsNumber()) {
    const Value whole = NumberAs(value, type, Primitive(kLong));
    const bool is_long = !IsNull(whole) && !type.IsFloating();
    shape.AddNumber(is_long ? ToText(whole, Primitive(kLong))
                            : ToText(value, type.IsFloating() ? Primitive(kDouble) : type));
  } else {
    shape.kinds |= type.id == kBoolean ? kBooleans : type.id == kDate ? kDates : kTexts;
  }
}

}  // namespace

void Digits::Add(std::string_view number) {
  constexpr int kBeyondDecimals = 1000;
  const size_t end = std::min(number.find_first_of("eE"), number.size());
  const auto exponent = end < number.size() ? ParseNumber<int16_t>(number.substr(end + 1)) : 0;
  if (!exponent || !ParseScaled(number, 0) || end > kBeyondDecimals) {
    whole = std::max(whole, kBeyondDecimals);
    return;
  }
  number = number.substr(0, end);
  const size_t point = std::min(number.find('.'), end);
  const auto power_of = [&](size_t digit) {
    return static_cast<int>(point) - static_cast<int>(digit) - int{digit < point} + *exponent;
  };
  shown_places = std::max(shown_places, -power_of(end - 1));
  if (const size_t first = number.find_first_of("123456789"); first != std::string_view::npos) {
    whole = std::max(whole, power_of(first) + 1);
    places = std::max(places, -power_of(number.find_last_of("123456789")));
  }
}

void Digits::Merge(const Digits& other) {
  whole = std::max(whole, other.whole);
  places = std::max(places, other.places);
  shown_places = std::max(shown_places, other.shown_places);
}

Type Digits::ToDecimal() const {
  return Decimal(kMostDecimalDigits, std::min(shown_places, kMostDecimalDigits - whole));
}

void Shape::AddNumber(std::string_view number) {
  const Kinds kind = KindOfNumber(number);
  kinds |= kind;
  if (kind != kNans) digits.Add(number);
}

void Shape::AddColumn(const Column& column, const Type& type) {
  if (column->GetNullCount() == column->length) return;
  if (type.id == kStruct) {
    Shape object{.kinds = kObjects};
    for (int i = 0; i < std::ssize(type.fields); ++i) {
      object.members.push_back({.name = type.fields[i].name});
      object.members.back().AddColumn(Descend(column, {&i, 1}), type.fields[i].type);
    }
    return Merge(std::move(object));
  }
  if (type.id == kList) {
    const auto* offsets = column->GetValues<int32_t>(1);
    kinds |= kArrays;
    items.resize(1);
    return items[0].AddColumn(
        column->child_data[0]->Slice(offsets[0], offsets[column->length] - offsets[0]),
        type.fields[0].type);
  }
  if (!type.IsNumber() && !type.IsTimestamp()) return AddValue(*this, {}, type);
  // In an integer column, only the smallest and largest values affect the shape.
  std::array<int64_t, 2> extremes = {0, 0};
  for (int64_t row = 0; row < column->length; ++row) {
    const Value value = ValueAt(*column, row);
    if (IsNull(value)) continue;
    if (!type.IsInteger()) {
      AddValue(*this, value, type);
      continue;
    }
    const int64_t number = std::get<int64_t>(value);
    extremes = {std::min(extremes[0], number), std::max(extremes[1], number)};
  }
  if (!type.IsInteger()) return;
  for (const int64_t extreme : extremes) AddValue(*this, extreme, type);
}

void Shape::MergeValues(const Shape& other) {
  kinds |= other.kinds;
  digits.Merge(other.digits);
}

void Shape::Merge(Shape other) {
  MergeValues(other);
  has_case_variant = has_case_variant || other.has_case_variant;
  if (!other.items.empty()) {
    items.resize(1);
    items[0].Merge(std::move(other.items[0]));
  }
  if (other.members.empty()) return;
  std::unordered_map<std::string, size_t> positions;
  for (const Shape& member : members) positions.emplace(member.name, positions.size());
  for (Shape& member : other.members) {
    if (const auto known = positions.find(member.name); known != positions.end()) {
      members[known->second].Merge(std::move(member));
    } else if (members.size() < 2 * kMostFields) {  // More would be refused anyway.
      members.push_back(std::move(member));
    }
  }
}

Kinds KindOfNumber(std::string_view number) {
  if (IsWhole(number)) {
    const auto whole = ParseNumber<int64_t>(number);
    if (!whole) return kWideIntegers;
    return *whole >= -kLargestExactLong && *whole <= kLargestExactLong ? kLongs : kLargeLongs;
  }
  const Value value = FitFloating<double>(number);
  return IsNull(value) ? kLongFractions : IsNan(value) ? kNans : kFractions;
}

Kinds KindOf(const Moment& moment) {
  if (std::abs(moment.seconds) >= INT64_MAX / kMicrosPerSecond) return kTexts;
  const Kinds kind = moment.has_offset ? kInstants : moment.has_time ? kWallClockTimes : kDates;
  return kind | (moment.nanos % 1000 != 0 ? kNanos : Kinds{0});
}

bool IsCode(std::string_view text) {
  constexpr size_t kShortestPhoneNumber = 8;
  if (text.starts_with('+') && text.size() >= kShortestPhoneNumber && IsWhole(text)) return true;
  if (text.starts_with('+') || text.starts_with('-')) text.remove_prefix(1);
  return text.size() > 1 && text[0] == '0' && IsDigit(text[1]);
}

Type TypeOf(const Shape& values, bool nanos) {
  // Among values that are not numbers, NaN is how pandas says "missing".
  const Kinds kinds = (values.kinds & ~kNumbers) != 0 ? values.kinds & ~kNans : values.kinds;
  const auto only = [&](Kinds allowed) { return (kinds & ~allowed) == 0; };
  nanos = nanos && (kinds & kNanos) != 0;
  if (kinds == 0) return Primitive(kUnknown);
  if (only(kBooleans)) return Primitive(kBoolean);
  if (only(kLongs | kLargeLongs)) return Primitive(kLong);
  if (only(kLongs | kFractions | kNans)) return Primitive(kDouble);
  if (only(kNumbers & ~kNans) && values.digits.FitDecimal()) return values.digits.ToDecimal();
  if (only(kDates)) return Primitive(kDate);
  if (only(kDates | kWallClockTimes | kNanos)) return Primitive(nanos ? kTimestampNs : kTimestamp);
  if (only(kInstants | kNanos)) return Primitive(nanos ? kTimestampTzNs : kTimestampTz);
  if (only(kObjects)) return StructOf({});
  return only(kArrays) ? ListOf({}) : Primitive(kString);
}

Kinds RelatedKinds(const Type& type) {
  if (type.IsNumber()) return kNumbers;
  if (type.HasZone()) return kInstants | kNanos;
  return type.id == kDate || type.IsTimestamp() ? kDates | kWallClockTimes | kNanos : Kinds{0};
}

bool HoldsRelatedValues(const Type& type, const Shape& values, bool nanos) {
  const Kinds kinds = values.kinds & RelatedKinds(type);
  const auto only = [&](Kinds allowed) { return (kinds & ~allowed) == 0; };
  const auto within = [&](int whole, int places) {
    return values.digits.whole <= whole && values.digits.places <= places && only(~kNans);
  };
  switch (type.id) {
    case kLong:
      return only(kLongs | kLargeLongs) || within(std::numeric_limits<int64_t>::digits10, 0);
    case kDouble:
      return only(kLongs | kFractions | kNans);
    case kDecimal:
      return within(type.precision - type.scale, type.scale);
    case kDate:
      return only(kDates);
    default:
      return !nanos || type.HasNanos() || only(~kNanos);
  }
}

Value FitNumber(std::string_view number, const Type& type) {
  if (!type.IsFloating()) return FromText(number, type);
  return type.id == kFloat ? FitFloating<float>(number) : FitFloating<double>(number);
}

Value FitMoment(const Moment& moment, const Type& type) {
  // A type without a zone cannot keep an offset.
  if (moment.offset_seconds != 0 && !type.HasZone()) return {};
  if (type.id == kDate) {
    if (moment.nanos != 0 || moment.seconds % kSecondsPerDay != 0) return {};
    return FromInteger(moment.seconds / kSecondsPerDay, type);
  }
  if (type.HasNanos()) return FromInteger(moment.TotalNanos(), type);
  if (moment.nanos % 1000 != 0) return {};
  return FromInteger((Int128{moment.seconds} * kMicrosPerSecond) + (moment.nanos / 1000), type);
}

Value Fit(const Value& value, const Type& from, const Type& to) {
  if (from.IsNumber() && to.IsNumber()) return NumberAs(value, from, to);
  if (from.id != kString && !from.IsInteger()) return {};
  const std::string text = ToText(value, from);
  if (to.id == kDate || to.IsTimestamp()) {
    if (const auto moment = ParseDigitsAsMoment(text)) return FitMoment(*moment, to);
  }
  const bool is_readable = to.id == kBoolean || to.IsTemporal() || to.id == kUuid;
  // Unlike JSON, this text comes from a source with types, so a missing zone is not taken as UTC.
  const bool lacks_zone = to.HasZone() && !ParseMoment(text).value_or(Moment{}).has_offset;
  return from.id == kString && is_readable && !lacks_zone ? FromText(text, to) : Value{};
}

Value Coerce(const Value& value, const Type& from, const Type& to) {
  if (to.id == kString && from.id != kBinary && from.id != kFixed) return ToText(value, from);
  if (from.id == kString && to.id == kBinary) return value;
  if (from.id != kString || !to.IsNumber()) return Fit(value, from, to);
  const auto& text = std::get<std::string>(value);
  return IsCode(text) ? Value{} : FitNumber(text, to);
}

std::string Excerpt(std::string_view text) {
  const std::string_view start = FirstCodePoints(text.substr(0, text.find_first_of("\r\n")), 40);
  return std::string(start) + (start.size() < text.size() ? "…" : "");
}

}  // namespace calve::columns
