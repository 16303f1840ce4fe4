#include "base/interrupt.h"

#include <utility>

namespace calve {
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

}  // namespace calve
