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

// These loops call `body` with 0 to count - 1. The first exception ends the loop, and is rethrown.
// ParallelFor uses this thread and the pool's idle ones. It waits for no free thread, so it nests.
void ParallelFor(size_t count, const std::function<void(size_t)>& body);
// Like ParallelFor, but uses only this thread unless `worthwhile`.
void ParallelForIf(bool worthwhile, size_t count, const std::function<void(size_t)>& body);
// Uses this thread and new ones, up to `threads` in all.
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

// Runs `work` after each Wake, on a thread that ends when idle. Wakes during a run share one more
// run. The destructor interrupts the work, which must throw for no other reason.
class OnDemand {
 public:
  explicit OnDemand(std::function<void()> work) : work_(std::move(work)) {}

  void Wake();
  // Waits until no run is in progress or pending.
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

// A semaphore that limits how many bytes threads hold at once. It must outlive its reservations.
class Budget {
 public:
  using Reservation = std::shared_ptr<void>;

  explicit Budget(int64_t bytes) : total_(bytes), free_(bytes) {}

  // Waits until `bytes` are free, or the whole budget if that is less. The bytes are given back
  // when the last copy of the reservation is destroyed.
  Reservation Take(int64_t bytes);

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
