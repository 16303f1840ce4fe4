#pragma once

#include "base/threads/threads.h"

namespace calve::inline base {

// Runs one job after another beside the caller, all on one thread. The allocators keep freed memory
// for each thread, so a Background for each large job would take half as much again. Destroying the
// worker interrupts its job.
class Worker {
 public:
  // The last job must have ended.
  void Start(std::function<void()> job) {
    std::packaged_task<void()> task(std::move(job));
    outcome_ = task.get_future();
    const std::scoped_lock lock(mutex_);
    next_ = std::move(task);
    started_.notify_all();
  }

  // Whether a job was started, and not yet waited for.
  bool has_job() const { return outcome_.valid(); }
  bool done() const {
    return outcome_.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  }
  // Throws what the job threw.
  void Wait() {
    WaitInterruptibly(outcome_);
    outcome_.get();
  }

 private:
  void Run() {
    while (true) {
      std::unique_lock lock(mutex_);
      WaitInterruptibly(started_, lock, [&] { return next_.valid(); });
      std::packaged_task<void()> task = std::move(next_);
      lock.unlock();
      task();
    }
  }

  std::mutex mutex_;
  std::condition_variable started_;
  std::packaged_task<void()> next_;
  std::future<void> outcome_;
  Background thread_{[this] { Run(); }};
};

}  // namespace calve::inline base
