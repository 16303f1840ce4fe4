#pragma once

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <optional>

#include "base/fail.h"
#include "base/runtime.h"
#include "base/threads/interrupt.h"

namespace calve::net {

template <class T>
struct Expiring {
  T value;
  std::optional<int64_t> expires_ms;
};

// A credential that is fetched when first needed, and again before it expires. Threads share it.
template <class T>
class Renewing {
 public:
  explicit Renewing(Runtime& runtime) : runtime_(runtime) {}

  // `fetch` gives an Expiring<T>.
  template <class Fetch>
  T Get(const Fetch& fetch) {
    const auto lock = Lock();
    if (held_ && runtime_.NowMs() < due_ms_) return held_->value;
    try {
      Hold(fetch());
    } catch (const Error& error) {
      const bool still_good = held_ && runtime_.NowMs() < held_->expires_ms;
      if (!still_good || error.kind() == kInterrupted) throw;
      Hold(*held_);
    }
    return held_->value;
  }

  // Makes the next Get fetch, unless another thread has replaced the refused value already.
  void Discard(const T& refused) {
    const auto lock = Lock();
    if (held_ && held_->value == refused) held_.reset();
  }

  // The same for whatever it holds.
  void Discard() {
    const auto lock = Lock();
    held_.reset();
  }

 private:
  static constexpr int64_t kLongestMarginMs = int64_t{5} * 60 * 1000;

  void Hold(Expiring<T> fresh) {
    const int64_t now = runtime_.NowMs();
    const int64_t life = fresh.expires_ms.value_or(now) - now;
    // One that looks expired on arrival only shows that the clocks differ. It lasts until refused.
    due_ms_ = life > 0 ? now + life - std::min(life / 2, kLongestMarginMs) : INT64_MAX;
    held_ = std::move(fresh);
  }

  std::unique_lock<std::timed_mutex> Lock() {
    std::unique_lock lock(mutex_, std::defer_lock);
    while (!lock.try_lock_for(kInterruptInterval)) CheckInterrupt();
    return lock;
  }

  Runtime& runtime_;
  std::timed_mutex mutex_;
  std::optional<Expiring<T>> held_;
  int64_t due_ms_ = 0;
};

}  // namespace calve::net
