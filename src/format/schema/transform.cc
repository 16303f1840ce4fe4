#include "format/schema/transform.h"

#include <array>
#include <bit>

#include "base/time/calendar.h"

namespace calve::inline format {
namespace {

constexpr std::array<std::string_view, 8> kTransformNames = {
    "identity", "bucket", "truncate", "year", "month", "day", "hour", "void"};
constexpr int64_t kEpochYear = 1970;

// The 32-bit x86 variant, seeded with 0.
int32_t Murmur3(std::string_view bytes) {
  const auto scramble = [](uint32_t word) { return std::rotl(word * 0xCC9E2D51, 15) * 0x1B873593; };
  uint32_t hash = 0;
  size_t at = 0;
  for (; at + 4 <= bytes.size(); at += 4) {
    hash = (std::rotl(hash ^ scramble(Load<uint32_t>(&bytes[at])), 13) * 5) + 0xE6546B64;
  }
  uint32_t tail = 0;
  bytes.copy(reinterpret_cast<char*>(&tail), sizeof tail, at);
  hash ^= scramble(tail) ^ bytes.size();
  hash = (hash ^ (hash >> 16)) * 0x85EBCA6B;
  hash = (hash ^ (hash >> 13)) * 0xC2B2AE35;
  return static_cast<int32_t>(hash ^ (hash >> 16));
}

// Ints hash as longs, and nanoseconds as microseconds, so that equal values share a bucket.
int32_t HashOfInteger(int64_t value, const Type& type) {
  return Murmur3(BytesOf(type.HasNanos() ? FloorDivide<int64_t>(value, 1000) : value));
}

int64_t Bucket(int32_t hash, int count) { return (hash & INT32_MAX) % count; }

// Fails below the type's range. Java wraps around there, into a partition that filters miss.
Int128 Truncate(Int128 value, int width, const Type& type) {
  const Int128 result = FloorDivide<Int128>(value, width) * width;
  if (!InRange(result, type)) {
    Fail(kInvalid, "truncate({}) of {} is below the range of {}", width,
         ToText(FromInteger(value, type), type), ToString(type));
  }
  return result;
}

// Division by a constant is several times as fast.
template <int64_t kSeconds>
int64_t Periods(int64_t ticks, const Type& type) {
  return type.HasNanos() ? FloorDivide(ticks, kSeconds * kNanosPerSecond)
                         : FloorDivide(ticks, kSeconds * kMicrosPerSecond);
}

}  // namespace

bool Transform::Accepts(const Type& source) const {
  using enum TypeId;
  if (!source.IsScalar()) return kind == kVoid;
  if (kind == kBucket) return source.id != kBoolean && !source.IsFloating();
  if (kind == kTruncate)
    return source.IsInteger() || source.id == kDecimal || source.id == kString ||
           source.id == kBinary;
  if (IsTemporal()) return source.IsTimestamp() || (source.id == kDate && kind != kHour);
  return kind != Transform::kUnknown;
}

Type Transform::ResultType(const Type& source) const {
  // The source of a void field may be long gone.
  if (kind == kIdentity || kind == kTruncate || (kind == kVoid && source.IsScalar())) return source;
  if (kind == kUnknown) return {.id = TypeId::kForeign, .name = name};
  return Primitive(kind == kDay ? TypeId::kDate : TypeId::kInt);
}

int64_t Transform::ApplyToInteger(int64_t value, const Type& source) const {
  if (kind == kIdentity) return value;
  if (kind == kTruncate) return static_cast<int64_t>(Truncate(value, parameter, source));
  if (kind == kBucket) return Bucket(HashOfInteger(value, source), parameter);
  if (kind == kHour) {
    const int64_t hours = Periods<3600>(value, source);
    if (hours != static_cast<int32_t>(hours))
      Fail(kInvalid, "{} is too far off to count in hours", calve::ToText(value, source));
    return hours;
  }
  const int64_t days = source.id == TypeId::kDate ? value : Periods<kSecondsPerDay>(value, source);
  if (kind == kDay) return days;
  const CivilDate date = ToCivil(days);
  return kind == kYear ? date.year - kEpochYear : ((date.year - kEpochYear) * 12) + date.month - 1;
}

Value Transform::Apply(const Value& value, const Type& source) const {
  if (IsNull(value) || kind == kVoid) return {};
  if (kind == kIdentity) return value;
  if (const auto* integer = std::get_if<int64_t>(&value)) return ApplyToInteger(*integer, source);
  if (kind == kBucket) return Bucket(HashOf(value, source), parameter);
  if (const auto* unscaled = std::get_if<Int128>(&value))
    return Truncate(*unscaled, parameter, source);
  return LowerBound(std::get<std::string>(value), source.id == TypeId::kString, parameter);
}

std::string Transform::ToText(const Value& result, const Type& result_type) const {
  if (IsNull(result) || !IsTemporal() || kind == kDay) return calve::ToText(result, result_type);
  const int64_t count = std::get<int64_t>(result);
  if (kind == kYear) return Format("{:04}", kEpochYear + count);
  const int64_t whole = FloorDivide<int64_t>(count, kind == kMonth ? 12 : 24);
  if (kind == kMonth) return Format("{:04}-{:02}", kEpochYear + whole, count - (whole * 12) + 1);
  return Format("{}-{:02}", FormatDate(whole), count - (whole * 24));
}

int32_t HashOf(const Value& value, const Type& type) {
  const auto* integer = std::get_if<int64_t>(&value);
  return integer != nullptr ? HashOfInteger(*integer, type) : Murmur3(ToBytes(value, type));
}

Transform ParseTransform(std::string_view text) {
  const std::string lower = Lower(text);
  const size_t bracket = lower.find('[');
  const int parameter =
      ParseNumber<int>(lower.substr(bracket + 1, lower.size() - bracket - 2)).value_or(0);
  for (size_t kind = 0; kind < kTransformNames.size(); ++kind) {
    const bool takes_one = kind == Transform::kBucket || kind == Transform::kTruncate;
    Transform transform{.kind = static_cast<Transform::Kind>(kind),
                        .parameter = takes_one ? parameter : 0};
    if (ToString(transform) == lower && (!takes_one || parameter > 0)) return transform;
  }
  return {.kind = Transform::kUnknown, .name = std::string(text)};
}

std::string ToString(const Transform& transform) {
  if (transform.kind == Transform::kUnknown) return transform.name;
  const std::string_view name = kTransformNames[transform.kind];
  return transform.parameter == 0 ? std::string(name) : Format("{}[{}]", name, transform.parameter);
}

}  // namespace calve::inline format
