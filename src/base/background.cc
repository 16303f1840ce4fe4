#include "base/background.h"

#include <algorithm>
#include <atomic>
#include <deque>

#include "base/fail.h"
#include "base/interrupt.h"

namespace calve {

Background::Background(std::function<void()> work) {
  std::promise<void> promise;
  outcome_ = promise.get_future();
  thread_ = std::jthread(
      [work = std::move(work), promise = std::move(promise)](const std::stop_token& stop) mutable {
        const InterruptScope scope([&] {
          if (stop.stop_requested()) Fail(kInterrupted, "the work was abandoned");
        });
        try {
          std::exchange(work, nullptr)();
          promise.set_value();
        } catch (...) {
          promise.set_exception(std::current_exception());
        }
      });
}

void Background::Wait() const {
  while (outcome_.wait_for(kInterruptInterval) != std::future_status::ready) CheckInterrupt();
  outcome_.get();
}

bool Background::done() const {
  return outcome_.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

void ConcurrentFor(size_t count, int threads, const std::function<void(size_t)>& body) {
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    try {
      for (size_t i = next++; i < count; i = next++) {
        CheckInterrupt();
        body(i);
      }
    } catch (...) {
      next = count;
      throw;
    }
  };
  std::deque<Background> helpers;
  while (helpers.size() + 1 < std::min<size_t>(count, threads)) helpers.emplace_back(work);
  work();
  for (const Background& helper : helpers) helper.Wait();
}

Budget::Share Budget::Take(int64_t bytes) {
  bytes = std::min(bytes, total_);
  std::unique_lock lock(mutex_);
  while (!returned_.wait_for(lock, kInterruptInterval, [&] { return free_ >= bytes; })) {
    lock.unlock();
    CheckInterrupt();
    lock.lock();
  }
  free_ -= bytes;
  lock.unlock();
  return {this, [this, bytes](void*) {
            const std::scoped_lock returning(mutex_);
            free_ += bytes;
            returned_.notify_all();
          }};
}

}  // namespace calve
