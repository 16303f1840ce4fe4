#pragma once

#include <arrow/result.h>
#include <arrow/status.h>

#include <utility>

#include "base/fail.h"

namespace calve {

// Arrow's statuses end here.
inline void Check(const arrow::Status& status, ErrorKind kind = kInvalid) {
  if (!status.ok()) throw Error(status.IsOutOfMemory() ? kNoSpace : kind, status.message());
}

template <class T>
T Unwrap(arrow::Result<T> result, ErrorKind kind = kInvalid) {
  Check(result.status(), kind);
  return std::move(result).ValueUnsafe();
}

}  // namespace calve
