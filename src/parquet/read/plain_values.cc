#include "parquet/read/plain_values.h"

#include <array>

#include "base/time/calendar.h"

namespace calve::parquet {
namespace {

using enum TypeId;
using Reader = std::function<void(ByteReader&, int64_t, char*)>;

// A day and the nanoseconds within it, as Hive and Impala wrote timestamps.
struct [[gnu::packed]] Int96 {
  int64_t nanos;
  int32_t julian_day;
};
constexpr int64_t kJulianEpoch = 2'440'588;

// `physical` must come before kByteArray. A boolean counts as one byte.
size_t StoredWidth(Physical physical) {
  constexpr std::array<size_t, 6> kWidths = {1, 4, 8, 12, 4, 8};
  return kWidths[static_cast<int>(physical)];
}

Reader Copying(int width) {
  return [width](ByteReader& in, int64_t count, char* out) {
    in.Take(count * width).copy(out, count * width);
  };
}

template <class In, class Out, class Convert = std::identity>
Reader Converting(Convert convert = {}) {
  return [convert](ByteReader& in, int64_t count, char* out) {
    const char* values = in.Take(count * sizeof(In)).data();
    for (int64_t i = 0; i < count; ++i) {
      const Out value = convert(Load<In>(values + (i * sizeof(In))));
      std::memcpy(out + (i * sizeof value), &value, sizeof value);
    }
  };
}

template <class In, class Out>
Reader Widening(const StoredColumn& stored) {
  return stored.is_unsigned ? Converting<std::make_unsigned_t<In>, Out>() : Converting<In, Out>();
}

template <class T>
Reader ForInteger(const StoredColumn& stored) {
  if (!stored.is_unsigned) return Copying(sizeof(T));
  return Converting<T, T>([](T value) {
    if (value < 0)
      Fail(kUnsupported, "an unsigned number is beyond the range of its column's type");
    return value;
  });
}

int64_t ToTicks(Int128 nanos, int64_t nanos_per_tick) {
  const Int128 ticks = FloorDivide<Int128>(nanos, nanos_per_tick);
  if (ticks != static_cast<int64_t>(ticks))
    Fail(kUnsupported, "a time is beyond the range of its column's type");
  return static_cast<int64_t>(ticks);
}

Reader ForTime(const StoredColumn& stored, const Type& type) {
  const int64_t to = type.NanosPerTick();
  const int64_t from = stored.nanos_per_tick != 0 ? stored.nanos_per_tick : to;
  const auto rescale = [=](int64_t ticks) { return ToTicks(Int128{ticks} * from, to); };
  if (stored.physical == Physical::kInt64)
    return from == to ? Copying(8) : Converting<int64_t, int64_t>(rescale);
  if (stored.physical == Physical::kInt32 && stored.nanos_per_tick != 0)
    return Converting<int32_t, int64_t>(rescale);
  if (stored.physical != Physical::kInt96) return nullptr;
  return Converting<Int96, int64_t>(
      [=](Int96 time) { return ToTicks(NanosOfInt96(BytesOf(time)), to); });
}

Reader ForDecimal(const StoredColumn& stored, const Type& type) {
  if (stored.scale.value_or(0) != type.scale) return nullptr;
  if (stored.physical == Physical::kInt32) return Widening<int32_t, Int128>(stored);
  if (stored.physical == Physical::kInt64) return Widening<int64_t, Int128>(stored);
  if (stored.physical < Physical::kByteArray) return nullptr;
  return [length = stored.physical == Physical::kFixed ? stored.length : 0](
             ByteReader& in, int64_t count, char* out) {
    for (int64_t i = 0; i < count; ++i) {
      const Int128 value = LoadBigEndian(in.Take(length > 0 ? length : in.Fixed<uint32_t>()));
      std::memcpy(out + (i * sizeof value), &value, sizeof value);
    }
  };
}

// Returns nullptr unless 64 bits hold every value that both the type and the file allow.
Reader ForNarrowDecimal(const StoredColumn& stored, const Type& type) {
  constexpr int kMostDigits = 18;
  if (type.id != kDecimal || type.precision > kMostDigits || stored.scale.value_or(0) != type.scale)
    return nullptr;
  if (stored.physical == Physical::kInt32) return Widening<int32_t, int64_t>(stored);
  if (stored.physical == Physical::kInt64 && !stored.is_unsigned) return Copying(8);
  if (stored.physical != Physical::kFixed || stored.length < 1 || stored.length > 8) return nullptr;
  return [length = stored.length](ByteReader& in, int64_t count, char* out) {
    const std::string_view bytes = in.Take(count * length);
    for (int64_t i = 0; i < count; ++i) {
      const std::string_view rest(bytes.data() + (i * length), (count - i) * length);
      const int64_t value =
          rest.size() >= 8 ? static_cast<int64_t>(__builtin_bswap64(Load<uint64_t>(rest.data()))) >>
                                 (64 - (8 * length))
                           : static_cast<int64_t>(LoadBigEndian(rest.substr(0, length)));
      std::memcpy(out + (i * sizeof value), &value, sizeof value);
    }
  };
}

Reader ForFixed(const StoredColumn& stored, int length) {
  if (stored.physical == Physical::kFixed && stored.length == length) return Copying(length);
  if (stored.physical == Physical::kInt96 && length == sizeof(Int96)) return Copying(length);
  if (stored.physical != Physical::kByteArray) return nullptr;
  return [length](ByteReader& in, int64_t count, char* out) {
    for (int64_t i = 0; i < count; ++i) {
      if (in.Fixed<int32_t>() != length) Fail(kCorrupt, "a value does not have {} bytes", length);
      in.Take(length).copy(out + (i * length), length);
    }
  };
}

// Returns the reader and the width of its values. There is none for text, binary or a mismatch.
std::pair<Reader, int> Choose(const StoredColumn& stored, const Type& type) {
  const auto exactly = [&](Physical physical, int width) {
    return stored.physical == physical ? Copying(width) : nullptr;
  };
  if (type.id != kDecimal && type.id != kBinary && stored.scale.value_or(0) != 0) return {};
  switch (type.id) {
    case kBoolean:
      return {exactly(Physical::kBoolean, 1), 1};
    case kInt:
    case kDate:
      return {stored.physical == Physical::kInt32 ? ForInteger<int32_t>(stored) : nullptr, 4};
    case kLong:
      if (stored.physical == Physical::kInt32) return {Widening<int32_t, int64_t>(stored), 8};
      return {stored.physical == Physical::kInt64 ? ForInteger<int64_t>(stored) : nullptr, 8};
    case kFloat:
      return {exactly(Physical::kFloat, 4), 4};
    case kDouble:
      if (stored.physical == Physical::kFloat) return {Converting<float, double>(), 8};
      return {exactly(Physical::kDouble, 8), 8};
    case kDecimal:
      return {ForDecimal(stored, type), 16};
    case kUuid:
    case kFixed:
      return {ForFixed(stored, type.length), type.length};
    case kString:
    case kBinary:
    case kGeometry:
    case kGeography:
      return {};
    default:
      return {ForTime(stored, type), 8};
  }
}

}  // namespace

Int128 NanosOfInt96(std::string_view bytes) {
  const auto time = Load<Int96>(bytes.data());
  const Int128 nanos =
      (Int128{time.julian_day - kJulianEpoch} * kSecondsPerDay * kNanosPerSecond) + time.nanos;
  // Spark counts microseconds from the Julian epoch in 64 bits, which wrap around near their end.
  return time.nanos < 0 && time.julian_day < 0 ? Int128{static_cast<int64_t>(nanos / 1000)} * 1000
                                               : nanos;
}

PlainValues::PlainValues(const StoredColumn& stored, const Field& field, bool is_compact)
    : type_(field.type),
      physical_(stored.physical),
      stored_length_(physical_ == Physical::kFixed ? stored.length : 0) {
  const Reader narrow = is_compact ? ForNarrowDecimal(stored, type_) : nullptr;
  std::tie(read_, width_) = narrow ? std::pair(narrow, 8) : Choose(stored, type_);
  const bool is_variable = (type_.id == kString || type_.id == kBinary || type_.IsSpatial()) &&
                           physical_ >= Physical::kByteArray;
  if (!read_ && !is_variable) columns::FailOnStoredType(field);
}

void PlainValues::Skip(ByteReader& in, int64_t count) const {
  if (physical_ < Physical::kByteArray) {
    in.Take(count * StoredWidth(physical_));
  } else {
    while (count-- > 0) Next(in);
  }
}

Value PlainValues::Bound(std::string_view bytes) const {
  if (physical_ >= Physical::kByteArray || physical_ == Physical::kBoolean)
    return FromBytes(bytes, type_);
  if (physical_ == Physical::kInt96 || bytes.size() != StoredWidth(physical_)) return {};
  std::array<char, sizeof(Int128)> value{};
  ByteReader in(bytes);
  Read(in, 1, value.data());
  if (type_.id == kDecimal) return std::bit_cast<Int128>(value);
  return FromBytes({value.data(), static_cast<size_t>(width_)}, type_);
}

}  // namespace calve::parquet
