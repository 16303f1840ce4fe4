#include "format/schema/value.h"

#include <algorithm>
#include <cmath>

#include "base/overloaded.h"
#include "base/time/calendar.h"
#include "format/geo/crs.h"
#include "format/geo/extent.h"
#include "format/variant/variant.h"

namespace calve::inline format {
namespace {

using enum TypeId;

std::string FormatDecimal(Int128 unscaled, int scale) {
  const auto bits = static_cast<unsigned __int128>(unscaled);
  const std::string digits = Format("{:0{}}", unscaled < 0 ? -bits : bits, scale + 1);
  const size_t point = digits.size() - scale;
  return (unscaled < 0 ? "-" : "") + digits.substr(0, point) + (scale > 0 ? "." : "") +
         digits.substr(point);
}

template <class T>
std::string FormatFloating(T number) {
  if (std::isnan(number)) return "NaN";
  if (std::isinf(number)) return number < 0 ? "-Infinity" : "Infinity";
  const bool plain = number == 0 || (std::abs(number) >= T(1e-4) && std::abs(number) < T(1e16));
  std::array<char, 64> buffer{};
  const auto style = plain ? std::chars_format::fixed : std::chars_format::scientific;
  const std::string text(buffer.begin(),
                         std::to_chars(buffer.begin(), buffer.end(), number, style).ptr);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

std::string ShortestBytes(Int128 unscaled) {
  size_t size = 1;
  while (unscaled >> ((size * 8) - 1) != unscaled >> 127) ++size;
  return BigEndianBytes(unscaled, size);
}

std::string IntegerText(int64_t number, const Type& type) {
  if (type.id == kDate) return FormatDate(number);
  if (type.id == kTime) return FormatTimeOfDay(number, kMicrosPerSecond);
  if (!type.IsTimestamp()) return std::to_string(number);
  return FormatTimestamp(number, type.TicksPerSecond()) + (type.HasZone() ? "+00:00" : "");
}

Value FromMoment(const std::optional<Moment>& moment, const Type& type) {
  if (!moment) return {};
  const Int128 unit = type.NanosPerTick();
  if (moment->TotalNanos() % unit != 0 || (moment->has_offset && !type.HasZone())) return {};
  return FromInteger(moment->TotalNanos() / unit, type);
}

Value FromHexOfLength(std::string text, const Type& type) {
  if (type.id == kUuid) std::erase(text, '-');
  const auto bytes = FromHex(text);
  if (!bytes || (type.id != kBinary && std::ssize(*bytes) != type.length)) return {};
  return *bytes;
}

Value ParseShape(std::string_view text, const Type& type) {
  try {
    const Geometry shape = ParseGeometry(text);
    Extent().Add(shape, type);  // This checks a geography's range.
    return WkbFor(shape, type);
  } catch (const Error&) {
    return {};
  }
}

template <class T>
Value ParseFloating(std::string_view text) {
  if (const auto number = ParseNumber<T>(text)) return double{*number};
  return {};
}

}  // namespace

bool IsNan(const Value& value) {
  const auto* number = std::get_if<double>(&value);
  return number != nullptr && std::isnan(*number);
}

int Compare(const Value& a, const Value& b) {
  if (IsNan(a) || IsNan(b)) return int{IsNan(a)} - int{IsNan(b)};
  return int{b < a} - int{a < b};
}

std::string KeyOf(const Values& values) {
  std::string key;
  for (const Value& value : values) {
    key += static_cast<char>(value.index());
    std::visit(Overloaded{[](std::monostate) {},
                          [&](double v) { key += BytesOf(std::isnan(v) ? std::nan("") : v); },
                          [&](const std::string& v) { key.append(BytesOf(v.size())).append(v); },
                          [&](auto v) { key += BytesOf(v); }},
               value);
  }
  return key;
}

std::string ToBytes(const Value& value, const Type& type) {
  if (const auto* bytes = std::get_if<std::string>(&value)) return *bytes;
  if (const auto* unscaled = std::get_if<Int128>(&value)) return ShortestBytes(*unscaled);
  if (const auto* truth = std::get_if<bool>(&value)) return std::string(BytesOf(*truth));
  if (const auto* number = std::get_if<int64_t>(&value))
    return std::string(BytesOf(*number).substr(0, type.id == kInt || type.id == kDate ? 4 : 8));
  if (const auto* number = std::get_if<double>(&value))
    return std::string(type.id == kFloat ? BytesOf(static_cast<float>(*number)) : BytesOf(*number));
  return "";
}

Value FromBytes(std::string_view bytes, const Type& type) {
  if (type.IsTextOrBytes() || type.IsEncoded()) return std::string(bytes);
  if (type.id == kBoolean) return bytes.size() == 1 ? Value(bytes[0] != 0) : Value{};
  if (type.id == kDecimal) return bytes.empty() ? Value{} : LoadBigEndian(bytes);
  if (!type.IsScalar() || (bytes.size() != 4 && bytes.size() != 8)) return {};
  // Four bytes may be from before a promotion: of float to double, int to long, date to timestamp.
  if (type.IsFloating())
    return bytes.size() == 4 ? Load<float>(bytes.data()) : Load<double>(bytes.data());
  if (bytes.size() == 8) return Load<int64_t>(bytes.data());
  const Int128 number = Load<int32_t>(bytes.data());
  return FromInteger(type.IsTimestamp() ? number * kSecondsPerDay * type.TicksPerSecond() : number,
                     type);
}

std::string ToText(const Value& value, const Type& type) {
  if (const auto* bytes = std::get_if<std::string>(&value)) {
    if (type.id == kString) return *bytes;
    if (type.id == kVariant) return JoinedVariant(*bytes).value.ToJson();
    if (type.IsSpatial()) return ToWkt(ParseWkb(*bytes));
    return type.id == kUuid && bytes->size() == 16 ? FormatUuid(*bytes) : ToHex(*bytes);
  }
  if (const auto* unscaled = std::get_if<Int128>(&value))
    return FormatDecimal(*unscaled, type.scale);
  if (const auto* truth = std::get_if<bool>(&value)) return *truth ? "true" : "false";
  if (const auto* number = std::get_if<int64_t>(&value)) return IntegerText(*number, type);
  if (const auto* number = std::get_if<double>(&value))
    return type.id == kFloat ? FormatFloating(static_cast<float>(*number))
                             : FormatFloating(*number);
  return "null";
}

Value FromText(std::string_view text, const Type& type) {
  if (type.id == kString) return std::string(text);
  if (type.id == kFloat) return ParseFloating<float>(text);
  if (type.id == kDouble) return ParseFloating<double>(text);
  if (type.IsNumber()) {
    const auto number = ParseScaled(text, type.scale);
    return number && number->exact ? FromInteger(number->floor, type) : Value{};
  }
  if (type.IsTemporal())
    return FromMoment(type.id == kTime ? ParseTimeOfDay(text) : ParseMoment(text), type);
  if (type.IsTextOrBytes()) return FromHexOfLength(std::string(text), type);
  if (type.IsSpatial()) return ParseShape(text, type);
  if (type.id != kBoolean) return {};
  const std::string lower = Lower(text);
  return lower == "true" || lower == "false" ? lower == "true" : Value{};
}

std::string ToJsonText(const Value& value, const Type& type) {
  const auto* floating = std::get_if<double>(&value);
  const bool is_bare = floating != nullptr
                           ? std::isfinite(*floating)
                           : IsNull(value) || type.id <= kDecimal || type.id == kVariant;
  return is_bare ? ToText(value, type) : QuoteJson(ToText(value, type));
}

std::optional<Scaled> ParseScaled(std::string_view text, int scale) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  const size_t e = std::min(text.find_first_of("eE"), text.size());
  const auto exponent = e < text.size() ? ParseNumber<int32_t>(text.substr(e + 1)) : 0;
  const size_t point = std::min(text.find('.'), e);
  if (!exponent || e == (point < e ? 1 : 0)) return std::nullopt;

  constexpr Int128 kLimit = PowerOfTen(kMostDecimalDigits);
  Scaled result;
  const auto append = [&](int digit) {
    result.floor = result.floor < kLimit / 10 ? (result.floor * 10) + digit : kLimit;
  };
  int64_t whole_digits = static_cast<int64_t>(point) + *exponent + scale;
  for (size_t i = 0; i < e; ++i) {
    if (i == point) continue;
    if (!IsDigit(text[i])) return std::nullopt;
    if (whole_digits-- > 0) {
      append(text[i] - '0');
    } else if (text[i] != '0') {
      result.exact = false;
    }
  }
  for (int64_t i = 0; i < std::min<int64_t>(whole_digits, kMostDecimalDigits + 1); ++i) append(0);
  if (negative) result.floor = -result.floor - (result.exact ? 0 : 1);
  return result;
}

bool InRange(Int128 number, const Type& type) {
  if (type.id == kInt || type.id == kDate) return number >= INT32_MIN && number <= INT32_MAX;
  if (type.id == kTime) return number >= 0 && number < Int128{kSecondsPerDay} * kMicrosPerSecond;
  if (type.id != kDecimal) return number >= INT64_MIN && number <= INT64_MAX;
  return number < PowerOfTen(type.precision) && number > -PowerOfTen(type.precision);
}

Value FromInteger(Int128 number, const Type& type) {
  if (!InRange(number, type)) return {};
  return type.id == kDecimal ? Value(number) : Value(static_cast<int64_t>(number));
}

std::string LowerBound(std::string_view value, bool is_text, size_t length) {
  return std::string(is_text ? FirstCodePoints(value, length) : value.substr(0, length));
}

std::optional<std::string> UpperBound(std::string_view value, bool is_text, size_t length) {
  std::string cut = LowerBound(value, is_text, length);
  if (cut.size() == value.size()) return cut;
  if (!is_text) {
    while (cut.ends_with('\xFF')) cut.pop_back();
    if (cut.empty()) return std::nullopt;
    ++cut.back();
    return cut;
  }
  std::u32string code_points = ToCodePoints(cut);
  while (code_points.ends_with(U'\U0010FFFF')) code_points.pop_back();
  if (code_points.empty()) return std::nullopt;
  code_points.back() = code_points.back() == 0xD7FF ? 0xE000 : code_points.back() + 1;
  return FromCodePoints(code_points);
}

}  // namespace calve::inline format
