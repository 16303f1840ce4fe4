#pragma once

#include <string_view>

#include "columns/typing/typing.h"

namespace calve::input {

// A JSON value that is neither an object nor an array.
struct Scalar {
  enum Kind { kNull, kBoolean, kNumber, kString };

  Kind kind = kNull;
  std::string_view text;  // As written, but a string is unquoted and unescaped.

  // pandas writes NaN for a missing value, in a column of any type.
  bool IsNan() const { return kind == kNumber && text == "NaN"; }
};

struct Converted {
  Value value;           // Null if something would be lost.
  bool rounded = false;  // Digits below a microsecond were dropped.
};

// Converts the scalar to a primitive type.
Converted Convert(const Scalar& scalar, const Type& type);
// Returns no kind for null. A string counts as a time only if it is in ISO 8601.
columns::Kinds KindOf(const Scalar& scalar);

}  // namespace calve::input
