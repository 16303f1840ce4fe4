#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/time/calendar.h"
#include "columns/batch.h"
#include "format/schema/value.h"

// The one set of rules for values that come without a type, or with another than their column's:
// which type holds these values, and whether this value fits that type unchanged.
namespace calve::columns {

// A set of the kinds of value that the rules tell apart.
using Kinds = uint32_t;
enum : Kinds {
  kBooleans = 1 << 0,
  kLongs = 1 << 1,
  kLargeLongs = 1 << 2,  // Beyond 2^53, where doubles have gaps.
  kWideIntegers = 1 << 3,
  kFractions = 1 << 4,      // Infinity too.
  kLongFractions = 1 << 5,  // With more digits than a double keeps.
  kNans = 1 << 6,
  kDates = 1 << 7,
  kWallClockTimes = 1 << 8,
  kInstants = 1 << 9,
  kNanos = 1 << 10,  // Beside one of the last two: there are digits below a microsecond.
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
  // The decimal of 38 digits that has as many places as they show.
  Type ToDecimal() const;
};

// All that has been seen at one place in some rows.
struct Shape {
  std::string name;
  Kinds kinds = 0;
  Digits digits;
  // Whether one object had both this and a name that differs from it only in case.
  bool has_twin = false;
  std::vector<Shape> members;  // In the order in which they first came.
  std::vector<Shape> items;    // One, if there were arrays.

  // A number with a decimal point and no thousands marks, NaN or Infinity.
  void AddNumber(std::string_view number);
  // The column must have the type that ToArrow gives.
  void AddColumn(const Column& column, const Type& type);
  // Takes in the kinds and digits alone.
  void MergeValues(const Shape& other);
  void Merge(Shape other);
};

Kinds KindOfNumber(std::string_view number);
Kinds KindOf(const Moment& moment);
// Whether digits are a code that a number would spoil, such as 00421 or +4930123456.
bool IsCode(std::string_view text);

// The type that holds them all: `unknown` for only nulls, and a struct or list without its
// contents. Nanoseconds count only if `nanos`.
Type TypeOf(const Shape& values, bool nanos);
// The kinds of value that make a column of this type wider, if they do not fit it.
Kinds KinOf(const Type& type);
// Whether the type holds those of the values that are its kin.
bool HoldsKin(const Type& type, const Shape& values, bool nanos);

// These give the same value in a primitive type, or null if anything would be lost. A fraction
// fits a floating type if that, printed with as many digits, gives it back.
Value FitNumber(std::string_view number, const Type& type);
// A time without an offset counts as UTC.
Value FitMoment(const Moment& moment, const Type& type);
// Between numbers; and from text or digits to a boolean, time or UUID.
Value Fit(const Value& value, const Type& from, const Type& to);
// The same, and also from text to a number, and from anything to text.
Value Respell(const Value& value, const Type& from, const Type& to);

// The start of a value, for a message.
std::string Excerpt(std::string_view text);

}  // namespace calve::columns
