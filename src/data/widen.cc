#include "data/widen.h"

#include <algorithm>
#include <limits>

#include "base/calendar.h"
#include "data/arrow_types.h"
#include "data/column.h"

namespace calve {
namespace {

using enum TypeId;
using Arrow = arrow::Type;

int WholeDigits(const Type& type) {
  if (type.id == kDecimal) return type.precision - type.scale;
  return type.id == kInt ? 10 : 19;
}

bool Widens(const Type& from, const Type& to) {
  if (Promotes(from, to)) return true;
  switch (to.id) {
    case kDouble:
      return from.id == kInt;
    case kDecimal:
      return (from.IsInteger() || from.id == kDecimal) && from.scale <= to.scale &&
             WholeDigits(from) <= WholeDigits(to);
    case kUuid:
    case kFixed:
      return from.length == to.length || from.id == (to.id == kFixed ? kBinary : kString);
    case kBinary:
      return from.id == kFixed;
    default:
      return to.IsTimestamp() && (from.IsTimestamp() || from.id == kDate) &&
             from.HasZone() == to.HasZone();
  }
}

int64_t NanosPerTick(const arrow::DataType& type) {
  if (type.id() == Arrow::DATE32) return kNanosPerSecond * kSecondsPerDay;
  if (type.id() == Arrow::DATE64) return kNanosPerSecond / 1000;
  const arrow::TimeUnit::type unit = type.id() == Arrow::TIMESTAMP
                                         ? static_cast<const arrow::TimestampType&>(type).unit()
                                         : static_cast<const arrow::TimeType&>(type).unit();
  return static_cast<int64_t>(PowerOfTen(3 * (arrow::TimeUnit::NANO - unit)));
}

// Takes whole numbers of 4, 8 or 16 bytes to another unit and width, checking each.
class Rescaler {
 public:
  Rescaler(const arrow::DataType& source, const Type& target, std::string path)
      : target_(target), path_(std::move(path)), type_(ToArrow(target)) {
    if (target.id == kDecimal) {
      const int scale = arrow::is_decimal(source.id())
                            ? static_cast<const arrow::DecimalType&>(source).scale()
                            : 0;
      multiplier_ = PowerOfTen(target.scale - scale);
      highest_ = PowerOfTen(target.precision) - 1;
      // The writer stores these narrow anyway.
      if (source.id() == Arrow::DECIMAL32 && target.precision <= 9)
        type_ = arrow::decimal32(target.precision, target.scale);
      if (source.id() == Arrow::DECIMAL64 && target.precision <= 18)
        type_ = arrow::decimal64(target.precision, target.scale);
    } else {
      const int64_t from = NanosPerTick(source);
      const int64_t to = NanosPerTick(*type_);
      (from >= to ? multiplier_ : divisor_) = std::max(from, to) / std::min(from, to);
      // The very last value is what DuckDB and PostgreSQL mean by infinity.
      highest_ = (target.id == kDate ? INT32_MAX : INT64_MAX) - 1;
      if (target.id == kTime) highest_ = (kSecondsPerDay * kMicrosPerSecond) - 1;
      infinity_ = source.byte_width() == 4 ? INT32_MAX : INT64_MAX;
    }
    lowest_ = target.id == kTime || VendorTypeOf(source) == "uhugeint" ? 0 : -highest_;
  }

  Column operator()(const Column& column) const {
    switch (StorageType(*column->type).byte_width()) {
      case 4:
        return Convert<int32_t>(column);
      case 8:
        return Convert<int64_t>(column);
      default:
        return Convert<Int128>(column);
    }
  }

 private:
  template <class T>
  Column Convert(const Column& column) const {
    const Numbers<T> values(*column);
    const int width = type_->byte_width();
    if (multiplier_ == 1 && divisor_ == 1 && width == sizeof(T)) {
      const auto lowest = static_cast<T>(lowest_);
      const auto highest = static_cast<T>(highest_);
      int outside = 0;
      for (int64_t i = 0; i < column->length; ++i)
        outside |= int{values[i] < lowest} | int{values[i] > highest};
      if (outside == 0) return Relabel(column, type_);
    }
    const BufferPtr out = Allocate(column->length * width);
    for (int64_t i = 0; i < column->length; ++i) {
      const Int128 value = IsValid(*column, i) ? Rescale(values[i]) : 0;
      std::memcpy(out->mutable_data() + (i * width), &value, width);
    }
    return arrow::ArrayData::Make(type_, column->length, {ValidityOf(*column), out});
  }

  Int128 Rescale(Int128 value) const {
    if (infinity_ != 0 && (value >= infinity_ || value <= -infinity_)) {
      Fail(kInvalid,
           "column '{}' holds infinity, which {} cannot; replace it, or cast the column to VARCHAR",
           path_, ToString(target_));
    }
    if (divisor_ != 1) {
      if (value % divisor_ != 0) {
        Fail(kInvalid, "column '{}' holds a value finer than {} keeps; cast it to {}{}", path_,
             ToString(target_), SqlTypeOf(target_),
             target_.IsTimestamp() ? ", or keep nanoseconds in a table of formatVersion 3" : "");
      }
      value /= divisor_;
    }
    if (__builtin_mul_overflow(value, multiplier_, &value) || value < lowest_ || value > highest_) {
      Fail(kInvalid, "column '{}' holds a value beyond the range of {}; cast it to VARCHAR", path_,
           ToString(target_));
    }
    return value;
  }

  Type target_;
  std::string path_;
  ArrowType type_;
  Int128 multiplier_ = 1;
  Int128 divisor_ = 1;
  Int128 lowest_ = 0;
  Int128 highest_ = 0;
  Int128 infinity_ = 0;
};

ColumnConverter CastTo(const ArrowType& type, const std::string& path) {
  return [type, path](const Column& column) {
    try {
      return Cast(column, type);
    } catch (const Error& error) {
      Fail(error.kind(), "column '{}' holds a value that does not fit ({}); cast it to VARCHAR",
           path, error.what());
    }
  };
}

// DuckDB's Python package, for one, hands UUIDs over as text.
Column ParseUuids(const arrow::ArrayData& column, const std::string& path) {
  const Type uuid = Primitive(kUuid);
  const ByteStrings texts(column);
  std::string bytes;
  for (int64_t row = 0; row < column.length; ++row) {
    const Value value =
        IsValid(column, row) ? FromText(texts[row], uuid) : std::string(uuid.length, 0);
    if (IsNull(value))
      Fail(kInvalid, "column '{}' is uuid in the table, but a new row has other text in it", path);
    bytes += std::get<std::string>(value);
  }
  return arrow::ArrayData::Make(ToArrow(uuid), column.length,
                                {ValidityOf(column), arrow::Buffer::FromString(std::move(bytes))});
}

}  // namespace

ColumnConverter PlanWidening(const arrow::DataType& source, const Type& target,
                             const std::string& path) {
  const std::optional<Type> natural = PrimitiveFor(source, true);
  if (!natural || !Widens(*natural, target)) return nullptr;
  const ArrowType type = ToArrow(target);
  const bool scaled = target.id >= kDecimal && target.id <= kTimestampTzNs;
  if (scaled && !arrow::is_integer(source.id()) && source.id() != Arrow::DECIMAL256)
    return Rescaler(source, target, path);
  if (target.id == kDecimal && arrow::is_integer(source.id())) {
    const ArrowType wide = arrow::decimal128(kMostDecimalDigits, 0);
    return [wide, rescale = Rescaler(*wide, target, path)](const Column& column) {
      return rescale(Cast(column, wide));
    };
  }
  if (!scaled && (natural->length > 0 ? target.length > 0 : source.id() == type->id())) {
    return [type](const Column& column) { return Relabel(column, type); };
  }
  if (target.id == kFixed) {  // Arrow gets there from plain binary only.
    return [plain = CastTo(arrow::binary(), path),
            fixed = CastTo(type, path)](const Column& column) { return fixed(plain(column)); };
  }
  if (target.id == kUuid) {
    return [text = CastTo(arrow::utf8(), path), path](const Column& column) {
      return ParseUuids(*text(column), path);
    };
  }
  if (source.id() == Arrow::EXTENSION) {
    return [type](const Column& bytes) { return Cast(Relabel(bytes, arrow::int8()), type); };
  }
  return CastTo(type, path);
}

}  // namespace calve
