#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <thread>

#include "base/threads/interrupt.h"

// Work that computes shares one pool with a thread for each core. Work that mostly waits for a
// server has threads of its own.
namespace calve::inline base {

// The cores that this process may use, or CALVE_THREADS.
int Cores();

// These call `body` with 0 to count - 1. The first exception ends the loop, and is thrown again.
// On this thread and the pool's idle ones. Calls may nest: the caller never waits for a free one.
void ParallelFor(size_t count, const std::function<void(size_t)>& body);
// The same, but on this thread alone unless `worthwhile`.
void ParallelForIf(bool worthwhile, size_t count, const std::function<void(size_t)>& body);
// On this thread and new ones, up to `threads` in all.
void ConcurrentFor(size_t count, int threads, const std::function<void(size_t)>& body);

// Runs `work` beside the caller. Destroying it interrupts the work, and waits for its end.
class Background {
 public:
  explicit Background(std::function<void()> work);

  // Throws what the work threw. Any number of threads may wait.
  void Wait() const;
  bool done() const;

 private:
  std::shared_future<void> outcome_;
  std::jthread thread_;
};

// Runs `work` after each Wake, on a thread that lives no longer than that. Wakes that come during a
// run share the next. Destroying it interrupts the work, which must throw for no other reason.
class OnDemand {
 public:
  explicit OnDemand(std::function<void()> work) : work_(std::move(work)) {}

  void Wake();
  // Until no run is left.
  void Wait();

 private:
  void Run();

  const std::function<void()> work_;
  std::mutex mutex_;
  std::condition_variable ended_;
  bool is_wanted_ = false;
  bool is_running_ = false;
  std::optional<Background> thread_;
};

// Bytes that threads take for a while. The budget must outlive what is taken of it.
class Budget {
 public:
  using Share = std::shared_ptr<void>;

  explicit Budget(int64_t bytes) : total_(bytes), free_(bytes) {}

  // Waits until so much is free, or all of it. The share goes back when its last copy has gone.
  Share Take(int64_t bytes);

 private:
  const int64_t total_;
  int64_t free_;
  std::mutex mutex_;
  std::condition_variable returned_;
};

template <class Future>
void WaitInterruptibly(const Future& future) {
  while (future.wait_for(kInterruptInterval) != std::future_status::ready) CheckInterrupt();
}

// An interrupt leaves `lock` unlocked.
template <class Condition>
void WaitInterruptibly(std::condition_variable& changed, std::unique_lock<std::mutex>& lock,
                       const Condition& holds) {
  while (!changed.wait_for(lock, kInterruptInterval, holds)) {
    lock.unlock();
    CheckInterrupt();
    lock.lock();
  }
}

}  // namespace calve::inline base
