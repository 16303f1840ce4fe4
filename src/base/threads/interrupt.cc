#include "base/threads/interrupt.h"

#include <utility>

#include "base/fail.h"

namespace calve::inline base {
namespace {

thread_local InterruptScope* innermost = nullptr;

}  // namespace

InterruptScope::InterruptScope(std::function<void()> check)
    : check_(std::move(check)), outer_(std::exchange(innermost, this)) {}

InterruptScope::~InterruptScope() { innermost = outer_; }

void CheckInterrupt() {
  for (const InterruptScope* scope = innermost; scope != nullptr; scope = scope->outer_) {
    scope->check_();
  }
}

std::optional<ErrorKind> TryToCleanUp(const std::function<void()>& work) noexcept {
  using Clock = std::chrono::steady_clock;
  InterruptScope* const hidden = std::exchange(innermost, nullptr);
  std::optional<ErrorKind> failure;
  try {
    const InterruptScope scope([deadline = Clock::now() + std::chrono::seconds(3)] {
      if (Clock::now() > deadline) Fail(kTimeout, "cleaning up took too long");
    });
    work();
  } catch (const Error& error) {
    failure = error.kind();
  } catch (const std::exception&) {
    failure = kUnavailable;
  }
  innermost = hidden;
  return failure;
}

}  // namespace calve::inline base
