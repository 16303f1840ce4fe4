#include "rows/scalar.h"

#include <cmath>

#include "rows/spelled_time.h"

namespace calve {
namespace {

using enum TypeId;

// Until the year 5138, a larger count must be of a smaller unit.
std::optional<Moment> FromEpoch(std::string_view number) {
  const auto whole = ParseScaled(number, 0);
  if (!whole) return std::nullopt;
  const Int128 size = whole->floor < 0 ? -whole->floor : whole->floor;
  int nano_digits = 9;
  for (Int128 limit = PowerOfTen(11); nano_digits > 0 && size >= limit; limit *= 1000)
    nano_digits -= 3;
  const Int128 nanos = ParseScaled(number, nano_digits).value_or(Scaled{}).floor;
  const Int128 seconds = FloorDivide<Int128>(nanos, kNanosPerSecond);
  if (size >= PowerOfTen(20)) return std::nullopt;
  return Moment{.seconds = static_cast<int64_t>(seconds),
                .nanos = static_cast<int64_t>(nanos - (seconds * kNanosPerSecond))};
}

Converted ToTime(const Scalar& scalar, std::string_view text, const Type& type) {
  std::optional<Moment> moment;
  if (scalar.kind == Scalar::kString)
    moment = type.id == kTime ? ParseSpelledTimeOfDay(text) : ParseSpelledMoment(text);
  if (!moment && type.IsTimestamp()) moment = FromEpoch(text);
  // A wall clock has nowhere to keep an offset.
  if (!moment || (moment->offset_seconds != 0 && !type.HasZone())) return {};
  if (type.id == kDate) {
    return moment->nanos == 0 && moment->seconds % kSecondsPerDay == 0
               ? Converted{FromInteger(moment->seconds / kSecondsPerDay, type)}
               : Converted{};
  }
  if (type.HasNanos()) return {FromInteger(moment->TotalNanos(), type)};
  return {.value = FromInteger(
              (Int128{moment->seconds} * kMicrosPerSecond) + (moment->nanos / 1000), type),
          .rounded = moment->nanos % 1000 != 0};
}

// A fraction is always approximate, but a whole number must stay exact.
Value ToFloating(std::string_view text, const Type& type) {
  Value value = FromText(text, type);
  const auto* number = std::get_if<double>(&value);
  if (number == nullptr || text.find_first_not_of("+-0123456789") != std::string_view::npos)
    return value;
  const std::string_view digits =
      text.substr(std::min(text.find_first_not_of("+-0"), text.size() - 1));
  return Format("{:.0f}", std::abs(*number)) == digits ? value : Value{};
}

}  // namespace

Converted Convert(const Scalar& scalar, const Type& type) {
  const std::string_view text = type.id == kString ? scalar.text : Trim(scalar.text);
  if (type.id == kDate || type.id == kTime || type.IsTimestamp()) return ToTime(scalar, text, type);
  if (type.IsFloating()) return {ToFloating(text, type)};
  if (type.id == kBoolean && (text == "0" || text == "1")) return {text == "1"};
  if (type.id > kString && scalar.kind != Scalar::kString) return {};
  return {FromText(text, type)};
}

}  // namespace calve
