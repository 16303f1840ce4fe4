#pragma once

#include <string_view>

#include "columns/typing/typing.h"

namespace calve::input {

// A JSON value that is neither an object nor an array.
struct Scalar {
  enum Kind { kNull, kBoolean, kNumber, kString };

  Kind kind = kNull;
  std::string_view text;  // As written; of a string, its unescaped contents.

  // Which is also how pandas says "missing", in a column of any type.
  bool IsNan() const { return kind == kNumber && text == "NaN"; }
};

struct Converted {
  Value value;           // Null if something would be lost.
  bool rounded = false;  // Digits below a microsecond were dropped.
};

// The scalar as a value of a primitive type.
Converted Convert(const Scalar& scalar, const Type& type);
// None for null. Only text in ISO 8601 counts as a time.
columns::Kinds KindOf(const Scalar& scalar);

}  // namespace calve::input
