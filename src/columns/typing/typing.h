#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/time/calendar.h"
#include "columns/batch.h"
#include "format/schema/value.h"

// The rules for values that come without a type, or with a different type than their column's:
// which type holds these values, and whether a value fits a type unchanged.
namespace calve::columns {

// A set of the kinds of value that the rules tell apart.
using Kinds = uint32_t;
enum : Kinds {
  kBooleans = 1 << 0,
  kLongs = 1 << 1,
  kLargeLongs = 1 << 2,  // Beyond 2^53, where doubles have gaps.
  kWideIntegers = 1 << 3,
  kFractions = 1 << 4,      // Includes infinity.
  kLongFractions = 1 << 5,  // With more digits than a double keeps.
  kNans = 1 << 6,
  kDates = 1 << 7,
  kWallClockTimes = 1 << 8,
  kInstants = 1 << 9,
  kNanos = 1 << 10,  // Added to either of the last two if there are sub-microsecond digits.
  kTexts = 1 << 11,
  kObjects = 1 << 12,
  kArrays = 1 << 13,
  kAllKinds = (1 << 14) - 1,
  kNumbers = kLongs | kLargeLongs | kWideIntegers | kFractions | kLongFractions | kNans,
  kMoments = kDates | kWallClockTimes | kInstants | kNanos,
};

// The most digits that some numbers have before and after the point.
struct Digits {
  int whole = 0;
  int places = 0;
  int shown_places = 0;  // With trailing zeros.

  void Add(std::string_view number);
  void Merge(const Digits& other);
  bool FitDecimal() const { return whole + places <= kMostDecimalDigits; }
  // Returns the decimal of 38 digits whose scale is `shown_places`, or as much of it as fits.
  Type ToDecimal() const;
};

// A summary of the values seen in one column or nested field, from which TypeOf chooses a type.
struct Shape {
  std::string name;
  Kinds kinds = 0;
  Digits digits;
  // Whether one object had both this name and a name that differs from it only in case.
  bool has_case_variant = false;
  std::vector<Shape> members;  // In the order in which they first came.
  std::vector<Shape> items;    // The shape of the elements, if there were arrays.

  // `number` is NaN, Infinity, or digits with "." as the point and no thousands separators.
  void AddNumber(std::string_view number);
  // The column must have the type that ToArrow gives.
  void AddColumn(const Column& column, const Type& type);
  // Merges only the kinds and digits, not the members or items.
  void MergeValues(const Shape& other);
  void Merge(Shape other);
};

Kinds KindOfNumber(std::string_view number);
Kinds KindOf(const Moment& moment);
// Whether digits are a code that a number would spoil, such as 00421 or +4930123456.
bool IsCode(std::string_view text);

// Returns the type that holds all the values: `unknown` if there were only nulls, and a struct or
// list without its fields. Nanosecond types are chosen only if `nanos` is set.
Type TypeOf(const Shape& values, bool nanos);
// Returns the kinds of value that widen a column of this type if they do not fit it: all numbers
// for a numeric type, and times that agree in having a zone for a date or timestamp.
Kinds RelatedKinds(const Type& type);
// Whether the type holds all of the values whose kinds are among its RelatedKinds.
bool HoldsRelatedValues(const Type& type, const Shape& values, bool nanos);

// The functions below return the same value in a primitive type, or null if anything would be lost.
// A fraction fits a floating type if the float, printed with as many digits, gives it back.
Value FitNumber(std::string_view number, const Type& type);
// A time without an offset counts as UTC.
Value FitMoment(const Moment& moment, const Type& type);
// Converts between numbers, text to a boolean, time or UUID, and digits to a date or timestamp.
Value Fit(const Value& value, const Type& from, const Type& to);
// Converts as Fit does, and also text to a number or binary, and all but binary values to text.
Value Coerce(const Value& value, const Type& from, const Type& to);

// Returns the start of a value's first line, for use in a message.
std::string Excerpt(std::string_view text);

}  // namespace calve::columns
