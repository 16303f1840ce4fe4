#include "columns/typing/conversion.h"

#include <algorithm>

#include "columns/arrow_types.h"
#include "columns/column.h"
#include "columns/column_builder.h"
#include "columns/typing/typing.h"

namespace calve::columns {
namespace {

using enum TypeId;
using Arrow = arrow::Type;

constexpr const char* kRemedyText = "a column of text keeps such values (in SQL, cast to VARCHAR)";
constexpr const char* kRemedyNanos =
    "a table of format version 3 can keep nanoseconds (in an export, formatVersion=3)";

int WholeDigits(const Type& type) {
  if (type.id == kDecimal) return type.precision - type.scale;
  return type.id == kInt ? 10 : 19;
}

int64_t NanosPerTick(const arrow::DataType& type) {
  if (type.id() == Arrow::DATE32) return kNanosPerSecond * kSecondsPerDay;
  if (type.id() == Arrow::DATE64) return kNanosPerSecond / 1000;
  const arrow::TimeUnit::type unit = type.id() == Arrow::TIMESTAMP
                                         ? static_cast<const arrow::TimestampType&>(type).unit()
                                         : static_cast<const arrow::TimeType&>(type).unit();
  return static_cast<int64_t>(PowerOfTen(3 * (arrow::TimeUnit::NANO - unit)));
}

// Converts decimals and times of 4, 8 or 16 bytes to another scale and width, checking each value.
class Rescaler {
 public:
  Rescaler(const arrow::DataType& source, const Type& target, std::string path)
      : target_(target), path_(std::move(path)), type_(ToArrow(target)) {
    if (target.id == kDecimal) {
      const int scale = arrow::is_decimal(source.id())
                            ? static_cast<const arrow::DecimalType&>(source).scale()
                            : 0;
      const int places = std::clamp(target.scale - scale, -kMostDecimalDigits, kMostDecimalDigits);
      (places >= 0 ? multiplier_ : divisor_) = PowerOfTen(std::abs(places));
      highest_ = PowerOfTen(target.precision) - 1;
      // Narrow decimals stay narrow, since the Parquet writer stores them so anyway.
      if (source.id() == Arrow::DECIMAL32 && target.precision <= 9)
        type_ = arrow::decimal32(target.precision, target.scale);
      if (source.id() == Arrow::DECIMAL64 && target.precision <= 18)
        type_ = arrow::decimal64(target.precision, target.scale);
    } else {
      const int64_t from = NanosPerTick(source);
      const int64_t to = target.NanosPerTick();
      (from >= to ? multiplier_ : divisor_) = std::max(from, to) / std::min(from, to);
      // The very last value is what DuckDB and PostgreSQL mean by infinity.
      highest_ = (target.id == kDate ? INT32_MAX : INT64_MAX) - 1;
      if (target.id == kTime) highest_ = (kSecondsPerDay * kMicrosPerSecond) - 1;
      infinity_ = source.byte_width() == 4 ? INT32_MAX : INT64_MAX;
    }
    lowest_ = target.id == kTime || VendorTypeOf(source) == "uhugeint" ? 0 : -highest_;
  }

  Column operator()(const Column& column) const {
    const int width = StorageType(*column->type).byte_width();
    if (width == 4) return Convert<int32_t>(column);
    return width == 8 ? Convert<int64_t>(column) : Convert<Int128>(column);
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
    const auto refuse = [&](const char* what, const char* remedy) {
      throw ConversionError(Format("column '{}' holds {} {}", path_, what, ToString(target_)),
                            remedy);
    };
    if (infinity_ != 0 && (value >= infinity_ || value <= -infinity_))
      refuse("infinity, which is no", kRemedyText);
    if (divisor_ != 1) {
      if (value % divisor_ != 0) {
        refuse("a value with finer digits than its type", target_.IsTimestamp() ? kRemedyNanos
                                                          : target_.id == kTime ? kRemedyText
                                                                                : kRemedyRetype);
      }
      value /= divisor_;
    }
    if (__builtin_mul_overflow(value, multiplier_, &value) || value < lowest_ || value > highest_) {
      const bool could_widen = target_.id == kDecimal && target_.precision < kMostDecimalDigits;
      refuse("a value beyond the range of", could_widen ? kRemedyRetype : kRemedyText);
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

// Returns a converter of whole columns, or nullptr if these types must be converted value by value.
ColumnConverter PlanBulk(const arrow::DataType& source, const Type& natural, const Type& target,
                         const std::string& path) {
  const auto cast = [target, path](const Column& column, const ArrowType& type) {
    try {
      return Cast(column, type);
    } catch (const Error& error) {
      if (error.kind() != kInvalid) throw;
      throw ConversionError(
          Format("column '{}' holds a value that does not fit the type {}", path, ToString(target)),
          target.id == kString ? "" : kRemedyText);
    }
  };
  const bool is_scaled =
      (target.id == kDecimal && (natural.IsInteger() || natural.id == kDecimal)) ||
      (target.IsTemporal() && natural.IsTemporal() &&
       (target.id == kTime) == (natural.id == kTime) && target.HasZone() == natural.HasZone());
  if (is_scaled && !arrow::is_integer(source.id()) && source.id() != Arrow::DECIMAL256)
    return Rescaler(source, target, path);
  if (is_scaled) {
    const ArrowType wide = arrow::decimal128(kMostDecimalDigits, natural.scale);
    const Rescaler rescale(*wide, target, path);
    return [=](const Column& column) { return rescale(cast(column, wide)); };
  }
  if (!AlwaysFits(natural, target) && !(natural.id == kBinary && target.length > 0)) return nullptr;
  const ArrowType type = ToArrow(target);
  if (natural.length > 0 ? target.length > 0 : source.id() == type->id())
    return [type](const Column& column) { return Relabel(column, type); };
  if (target.length > 0) {  // Arrow casts to fixed-size binary only from plain binary.
    return [=, fixed = arrow::fixed_size_binary(target.length)](const Column& column) {
      return Relabel(cast(cast(column, arrow::binary()), fixed), type);
    };
  }
  if (source.id() == Arrow::EXTENSION) {
    const ArrowType storage = natural.id == kUuid ? arrow::fixed_size_binary(16) : arrow::int8();
    return [type, storage](const Column& column) { return Cast(Relabel(column, storage), type); };
  }
  return [=](const Column& column) { return cast(column, type); };
}

Column ConvertEach(const arrow::ArrayData& column, const Type& from, const Type& to,
                   const std::string& path, bool coerces) {
  ColumnBuilder builder({.type = to});
  for (int64_t row = 0; row < column.length; ++row) {
    const Value given = ValueAt(column, row);
    if (IsNull(given)) {
      builder.AddNull();
      continue;
    }
    const Value value = coerces ? Coerce(given, from, to) : Fit(given, from, to);
    if (IsNull(value)) {
      const std::string shown = Excerpt(ToText(given, from));
      throw ConversionError(
          Format("column '{}' is {}, which cannot hold the {} {}", path, ToString(to),
                 ToString(from), from.IsNumber() ? shown : Quote(shown, '\'')),
          kRemedyRetype);
    }
    builder.Add(value);
  }
  return builder.Finish();
}

}  // namespace

bool AlwaysFits(const Type& from, const Type& to) {
  if (Promotes(from, to)) return true;
  if (to.id == kDouble) return from.id == kInt;
  if (to.id == kBinary) return from.length > 0;
  if (to.id == kUuid || to.id == kFixed) return from.length == to.length;
  if (to.id == kDecimal) {
    return (from.IsInteger() || from.id == kDecimal) && from.scale <= to.scale &&
           WholeDigits(from) <= WholeDigits(to);
  }
  return to.IsTimestamp() && (from.IsTimestamp() || from.id == kDate) &&
         from.HasZone() == to.HasZone() && (to.HasNanos() || !from.HasNanos());
}

ColumnConverter PlanConversion(const ArrowType& source, const Type& target, const std::string& path,
                               bool coerces) {
  const std::optional<Type> natural = PrimitiveFor(*source, true);
  if (natural && target.IsScalar()) {
    if (ColumnConverter bulk = PlanBulk(*source, *natural, target, path)) return bulk;
    return [=, plain = PlanBulk(*source, *natural, *natural, path)](const Column& column) {
      return ConvertEach(*plain(column), *natural, target, path, coerces);
    };
  }
  return [=, type = ToArrow(target)](const Column& column) {
    if (column->GetNullCount() == column->length) return ColumnOfNulls(type, column->length);
    throw ConversionError(Format("column '{}' is {} in the table but {} in the new rows", path,
                                 ToString(target), Describe(*source)),
                          natural || NestedKindOf(*source) ? kRemedyRetype : kRemedyText);
  };
}

}  // namespace calve::columns
