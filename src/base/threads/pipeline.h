#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <list>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "base/fail.h"
#include "base/threads/interrupt.h"
#include "base/threads/threads.h"

namespace calve::inline base {

// Runs jobs on threads of its own, and hands what they emit to one consumer in the jobs' order.
// Jobs wait while the items not yet taken exceed the budget. Destroying the pipeline stops them.
template <class Item>
class Pipeline {
 public:
  using Emit = std::function<void(Item item, int64_t bytes)>;
  using Job = std::function<void(const Emit&)>;
  // Gives the next job, or an empty function after the last. One thread calls it at a time.
  using Jobs = std::function<Job()>;

  Pipeline(Jobs jobs, int threads, int64_t budget_bytes)
      : jobs_(std::move(jobs)), most_threads_(threads), budget_bytes_(budget_bytes) {}

  // Runs one job beside the consumer.
  Pipeline(Job job, int64_t budget_bytes)
      : Pipeline([job = std::move(job)]() mutable { return std::exchange(job, nullptr); }, 1,
                 budget_bytes) {}

  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;

  ~Pipeline() {
    {
      const std::scoped_lock lock(mutex_);
      stopped_ = true;
    }
    room_.notify_all();
    for (std::thread& thread : threads_) thread.join();
  }

  // Returns the next item, or nothing after the last. A job's exception is thrown after its items.
  std::optional<Item> Next() {
    CheckInterrupt();
    std::unique_lock lock(mutex_);
    if (threads_.empty()) AddThread();
    while (true) {
      WaitInterruptibly(ready_, lock, [&] { return CanAdvance(); });
      if (outputs_.empty()) return std::nullopt;
      Output& head = outputs_.front();
      if (!head.items.empty()) return Take(head);
      if (head.error) std::rethrow_exception(head.error);
      outputs_.pop_front();
      room_.notify_all();
    }
  }

 private:
  // Limits how far jobs run ahead when they emit too little to reach the budget.
  static constexpr size_t kMostOutputs = 4096;

  // What one job has emitted, and the consumer has not yet taken.
  struct Output {
    std::deque<std::pair<Item, int64_t>> items;
    std::exception_ptr error;
    bool done = false;
  };

  bool CanAdvance() const {
    if (outputs_.empty()) return exhausted_;
    return outputs_.front().done || !outputs_.front().items.empty();
  }

  Item Take(Output& output) {
    auto [item, bytes] = std::move(output.items.front());
    output.items.pop_front();
    // Waking the jobs for every small item would cost more than the item.
    waiting_bytes_ -= bytes;
    if (output.items.empty() || waiting_bytes_ <= budget_bytes_ / 2) room_.notify_all();
    return std::move(item);
  }

  void AddThread() {
    if (!stopped_ && std::ssize(threads_) < most_threads_)
      threads_.emplace_back([this] { Work(); });
  }

  void Put(Output& output, Item item, int64_t bytes) {
    std::unique_lock lock(mutex_);
    if (output.items.empty()) ready_.notify_one();
    output.items.emplace_back(std::move(item), bytes);
    waiting_bytes_ += bytes;
    // The job that the consumer waits for must go on, however much the later ones hold.
    room_.wait(lock, [&] {
      return stopped_ || waiting_bytes_ < budget_bytes_ ||
             (&output == &outputs_.front() && output.items.size() < 2);
    });
    ThrowIfStopped();
  }

  void ThrowIfStopped() const {
    if (stopped_) throw Error(kInterrupted, "the reader has gone");
  }

  void Work() {
    const InterruptScope scope([this] { ThrowIfStopped(); });
    while (RunNextJob()) {
    }
  }

  bool RunNextJob() {
    std::unique_lock turn(jobs_mutex_);
    std::unique_lock lock(mutex_);
    room_.wait(lock, [&] {
      return stopped_ || outputs_.empty() ||
             (waiting_bytes_ < budget_bytes_ && outputs_.size() < kMostOutputs);
    });
    if (stopped_ || exhausted_) return false;
    Output& output = outputs_.emplace_back();
    lock.unlock();

    std::exception_ptr error;
    bool last = true;
    try {
      if (const Job job = jobs_()) {
        lock.lock();
        AddThread();
        lock.unlock();
        turn.unlock();
        job([&](Item item, int64_t bytes) { Put(output, std::move(item), bytes); });
        last = false;
      }
    } catch (...) {
      error = std::current_exception();
    }
    if (!lock) lock.lock();
    output.error = error;
    output.done = true;
    exhausted_ = exhausted_ || last;
    ready_.notify_one();
    return !last;
  }

  Jobs jobs_;
  const int most_threads_;
  const int64_t budget_bytes_;

  std::mutex jobs_mutex_;
  std::mutex mutex_;
  std::condition_variable ready_;
  std::condition_variable room_;
  std::list<Output> outputs_;
  int64_t waiting_bytes_ = 0;
  bool exhausted_ = false;
  std::atomic<bool> stopped_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace calve::inline base
