#pragma once

#include <arrow/result.h>
#include <arrow/status.h>

#include <utility>

#include "base/fail.h"

namespace calve::inline base {

// Throws a failed Arrow status as an Error of `kind`.
inline void Check(const arrow::Status& status, ErrorKind kind = kInvalid) {
  if (status.ok()) return;
  // Arrow's C interface has a limit on nesting of its own.
  if (status.message().starts_with("Recursion level"))
    throw Error(kInvalid, "a type is nested more than 60 levels deep");
  throw Error(status.IsOutOfMemory() ? kNoSpace : kind, status.message());
}

template <class T>
T Unwrap(arrow::Result<T> result, ErrorKind kind = kInvalid) {
  Check(result.status(), kind);
  return std::move(result).ValueUnsafe();
}

}  // namespace calve::inline base
