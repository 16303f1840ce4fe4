#pragma once

#include <chrono>
#include <functional>
#include <optional>

#include "calve/error.h"

namespace calve::inline base {

// How long a thread may wait before it looks for an interrupt again.
constexpr std::chrono::milliseconds kInterruptInterval{50};

// While it lives, CheckInterrupt on this thread calls `check`, which throws to stop the work.
// Ctrl-C, deadlines and abandoned streams all end work this way. Scopes nest.
class InterruptScope {
 public:
  explicit InterruptScope(std::function<void()> check);
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;
  ~InterruptScope();

 private:
  friend void CheckInterrupt();

  std::function<void()> check_;
  InterruptScope* outer_;
};

void CheckInterrupt();

// Runs `work`, and returns the kind of its failure, if any. Cleanup often follows an interrupt, so
// the caller's interrupts do not reach `work`; it has a deadline of three seconds instead.
std::optional<ErrorKind> TryToCleanUp(const std::function<void()>& work) noexcept;

// Calls TryToCleanUp when it is destroyed. As a member, it does so even if its owner's constructor
// throws.
class Cleanup {
 public:
  explicit Cleanup(std::function<void()> work) : work_(std::move(work)) {}
  Cleanup(const Cleanup&) = delete;
  Cleanup& operator=(const Cleanup&) = delete;
  ~Cleanup() { TryToCleanUp(work_); }

  void Cancel() {
    work_ = [] {};
  }

 private:
  std::function<void()> work_;
};

}  // namespace calve::inline base
