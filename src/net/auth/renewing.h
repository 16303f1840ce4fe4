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

// A thread-safe cache of one credential, which is fetched on first use and again before it expires.
template <class T>
class Renewing {
 public:
  explicit Renewing(Runtime& runtime) : runtime_(runtime) {}

  // `fetch` returns an Expiring<T>. If it fails, the cached value is used while it is valid.
  template <class Fetch>
  T Get(const Fetch& fetch) {
    const auto lock = Lock();
    if (cached_ && runtime_.NowMs() < renew_at_ms_) return cached_->value;
    try {
      Store(fetch());
    } catch (const Error& error) {
      const bool still_good = cached_ && runtime_.NowMs() < cached_->expires_ms;
      if (!still_good || error.kind() == kInterrupted) throw;
      Store(*cached_);
    }
    return cached_->value;
  }

  // Makes the next Get fetch, unless another thread has replaced the refused value already.
  void Discard(const T& refused) {
    const auto lock = Lock();
    if (cached_ && cached_->value == refused) cached_.reset();
  }

  // Makes the next Get fetch, whichever value is cached.
  void Discard() {
    const auto lock = Lock();
    cached_.reset();
  }

 private:
  static constexpr int64_t kLongestMarginMs = int64_t{5} * 60 * 1000;

  void Store(Expiring<T> fresh) {
    const int64_t now = runtime_.NowMs();
    // A credential that arrives expired only shows clock skew, so it is given a short life.
    if (fresh.expires_ms && *fresh.expires_ms <= now) fresh.expires_ms = now + kLongestMarginMs;
    const int64_t life = fresh.expires_ms.value_or(now) - now;
    renew_at_ms_ = life > 0 ? now + life - std::min(life / 2, kLongestMarginMs) : INT64_MAX;
    cached_ = std::move(fresh);
  }

  std::unique_lock<std::timed_mutex> Lock() {
    std::unique_lock lock(mutex_, std::defer_lock);
    while (!lock.try_lock_for(kInterruptInterval)) CheckInterrupt();
    return lock;
  }

  Runtime& runtime_;
  std::timed_mutex mutex_;
  std::optional<Expiring<T>> cached_;
  int64_t renew_at_ms_ = 0;
};

}  // namespace calve::net
