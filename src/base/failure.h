#pragma once

#include <exception>
#include <optional>

#include "base/fail.h"
#include "base/threads/interrupt.h"

// For work that goes on past a failure, and so keeps errors as values.
namespace calve::inline base {

// An exception that is no Error counts as one that is worth retrying.
inline Error AsError(const std::exception& error) {
  if (const auto* own = dynamic_cast<const Error*>(&error)) return *own;
  return {kUnavailable, UnexpectedFault(error)};
}

// Runs `work`, and returns its failure, if any. Only an interrupt is thrown.
template <class Work>
std::optional<Error> FailureOf(const Work& work) {
  try {
    work();
    return std::nullopt;
  } catch (const std::exception& error) {
    CheckInterrupt();
    return AsError(error);
  }
}

}  // namespace calve::inline base
