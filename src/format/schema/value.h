#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/bytes.h"
#include "format/schema/schema.h"

namespace calve::inline format {

// One value of a primitive type, or null. int64_t holds integers, dates and times; double both
// floating types; Int128 an unscaled decimal; std::string text, UUIDs, binary, a joined variant and
// WKB.
using Value = std::variant<std::monostate, bool, int64_t, double, Int128, std::string>;
using Values = std::vector<Value>;

inline bool IsNull(const Value& value) { return value.index() == 0; }
bool IsNan(const Value& value);

// The order of SQL, for two values of one type: NaN equals itself and is above every number.
int Compare(const Value& a, const Value& b);

// Encodes a tuple as a map key. Floating values are compared by their bits, as in partitions.
std::string KeyOf(const Values& values);

// The spec's binary form, as in bounds. Bytes that fit neither the type nor one that it may have
// been promoted from give null.
std::string ToBytes(const Value& value, const Type& type);
Value FromBytes(std::string_view bytes, const Type& type);

// The spec's JSON form without quotes. Text that is not exactly a value of the type gives null.
// A variant is written as JSON, but read by AddJson.
std::string ToText(const Value& value, const Type& type);
Value FromText(std::string_view text, const Type& type);
// JSON for people to read. Unlike in the spec's form, a decimal is a number.
std::string ToJsonText(const Value& value, const Type& type);

// A decimal number times 10^scale, rounded down. Beyond 38 digits it stays at ±10^38.
struct Scaled {
  Int128 floor = 0;
  bool exact = true;
};
std::optional<Scaled> ParseScaled(std::string_view text, int scale);

// Whether an integer, unscaled decimal, count of days or count of ticks is within the type's range.
bool InRange(Int128 number, const Type& type);
Value FromInteger(Int128 number, const Type& type);

// These truncate a text or binary value to a bound of at most `length` code points or bytes. There
// is no upper bound if the value is cut and each kept code point or byte is the greatest possible.
std::string LowerBound(std::string_view value, bool is_text, size_t length);
std::optional<std::string> UpperBound(std::string_view value, bool is_text, size_t length);

}  // namespace calve::inline format
