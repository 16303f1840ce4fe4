#include "input/scalar.h"

#include "base/time/spelled_time.h"

namespace calve::input {
namespace {

using enum TypeId;

// Reads seconds, milliseconds, microseconds or nanoseconds since 1970. The unit is the largest that
// gives a time before the year 5138.
std::optional<Moment> FromEpoch(std::string_view number) {
  const auto whole = ParseScaled(number, 0);
  // 20260231 is a wrong date, not a time in 1970.
  const bool is_wrong_date =
      (number.size() == 8 || number.size() == 14) && number >= "19" && number < "22";
  if (!whole || (is_wrong_date && number.find('.') == std::string_view::npos)) return std::nullopt;
  const Int128 size = whole->floor < 0 ? -whole->floor : whole->floor;
  if (size >= PowerOfTen(20)) return std::nullopt;
  int nano_digits = 9;
  for (Int128 limit = PowerOfTen(11); nano_digits > 0 && size >= limit; limit *= 1000)
    nano_digits -= 3;
  const Int128 nanos = ParseScaled(number, nano_digits).value_or(Scaled{}).floor;
  const Int128 seconds = FloorDivide<Int128>(nanos, kNanosPerSecond);
  return Moment{.seconds = static_cast<int64_t>(seconds),
                .nanos = static_cast<int64_t>(nanos - (seconds * kNanosPerSecond))};
}

Converted ToTime(const Scalar& scalar, std::string_view text, const Type& type) {
  std::optional<Moment> moment;
  if (scalar.kind == Scalar::kString) {
    moment = type.id == kTime ? ParseSpelledTimeOfDay(text) : ParseSpelledMoment(text);
  } else if (type.id != kTime) {
    moment = ParseDigitsAsMoment(text);
  }
  // A string such as "2026" or "260314" is more likely a short date than a time in 1970.
  const bool is_short = scalar.kind == Scalar::kString && text.size() < 8 && text != "0";
  if (!moment && type.IsTimestamp() && !is_short) moment = FromEpoch(text);
  if (!moment) return {};
  const bool is_finer = type.id != kDate && !type.HasNanos() && moment->nanos % 1000 != 0;
  if (is_finer) moment->nanos -= moment->nanos % 1000;
  return {.value = columns::FitMoment(*moment, type), .rounded = is_finer};
}

}  // namespace

Converted Convert(const Scalar& scalar, const Type& type) {
  const std::string_view text = type.id == kString ? scalar.text : Trim(scalar.text);
  if (type.IsTemporal()) return ToTime(scalar, text, type);
  if (type.IsNumber()) return {columns::IsCode(text) ? Value{} : columns::FitNumber(text, type)};
  if (type.id == kBoolean && (text == "0" || text == "1")) return {text == "1"};
  if (type.id > kString && scalar.kind != Scalar::kString) return {};
  return {FromText(text, type)};
}

columns::Kinds KindOf(const Scalar& scalar) {
  if (scalar.kind == Scalar::kNumber) return columns::KindOfNumber(scalar.text);
  if (scalar.kind == Scalar::kNull) return 0;
  if (scalar.kind == Scalar::kBoolean) return columns::kBooleans;
  const auto moment = ParseMoment(scalar.text);
  return moment ? columns::KindOf(*moment) : columns::kTexts;
}

}  // namespace calve::input
