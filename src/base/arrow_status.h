#pragma once

#include <arrow/result.h>
#include <arrow/status.h>

#include <utility>

#include "base/fail.h"

namespace calve::inline base {

[[noreturn]] void FailWithStatus(const arrow::Status& status, ErrorKind kind);

// Throws a failed Arrow status as an Error of `kind`.
inline void Check(const arrow::Status& status, ErrorKind kind = kInvalid) {
  if (!status.ok()) FailWithStatus(status, kind);
}

template <class T>
T Unwrap(arrow::Result<T> result, ErrorKind kind = kInvalid) {
  Check(result.status(), kind);
  return std::move(result).ValueUnsafe();
}

}  // namespace calve::inline base
