#pragma once

#include "base/arrow_status.h"

namespace calve {

// Unwraps what has come through Arrow's C interface, which has a limit on nesting of its own.
template <class T>
T Imported(arrow::Result<T> result) {
  if (result.status().message().starts_with("Recursion level"))
    Fail(kInvalid, "a type is nested more than 60 levels deep");
  return Unwrap(std::move(result));
}

}  // namespace calve
