#include "base/threads/threads.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <exception>
#include <utility>
#include <vector>

#include "base/fail.h"
#include "base/properties.h"
#include "base/text.h"

namespace calve::inline base {
namespace {

// The iterations of one loop, which any number of threads claim one at a time.
struct Loop {
  size_t count;
  const std::function<void(size_t)>& body;
  std::atomic<size_t> next = 0;
  std::atomic_flag failed;
  std::exception_ptr error;
  int helpers = 0;  // How many of the pool's threads are working on it.

  void Work() {
    Try([this] {
      for (size_t i = next++; i < count; i = next++) {
        CheckInterrupt();
        body(i);
      }
    });
  }

  // Works on another thread, which is interrupted if the loop fails while it waits for a server.
  void Help() {
    const InterruptScope scope([this] {
      if (failed.test()) Fail(kInterrupted, "the work was abandoned");
    });
    Work();
  }

  template <class Step>
  void Try(const Step& step) {
    try {
      step();
    } catch (...) {
      next = count;
      if (!failed.test_and_set()) error = std::current_exception();
    }
  }
};

class Pool {
 public:
  void Run(Loop& loop) {
    std::unique_lock lock(mutex_);
    for (; threads_ < Cores() - 1; ++threads_) std::thread([this] { Help(); }).detach();
    open_.push_back(&loop);
    lock.unlock();
    opened_.notify_all();
    loop.Work();
    lock.lock();
    std::erase(open_, &loop);
    while (!left_.wait_for(lock, kInterruptInterval, [&] { return loop.helpers == 0; })) {
      lock.unlock();
      loop.Try(CheckInterrupt);
      lock.lock();
    }
  }

 private:
  [[noreturn]] void Help() {
    std::unique_lock lock(mutex_);
    while (true) {
      opened_.wait(lock, [&] { return !open_.empty(); });
      Loop& loop = *open_.front();
      ++loop.helpers;
      lock.unlock();
      loop.Help();
      lock.lock();
      std::erase(open_, &loop);
      if (--loop.helpers == 0) left_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable opened_;
  std::condition_variable left_;
  std::vector<Loop*> open_;
  int threads_ = 0;
};

// The pool is never destroyed, as its threads never end. A forked child needs a pool of its own.
Pool& SharedPool() {
  static Pool* pool = [] {
    pthread_atfork(nullptr, nullptr, [] { pool = new Pool; });
    return new Pool;
  }();
  return *pool;
}

}  // namespace

int Cores() {
  static const int cores = [] {
    cpu_set_t allowed{};
    sched_getaffinity(0, sizeof allowed, &allowed);
    const int count = ParseNumber<int>(GetVariable("CALVE_THREADS")).value_or(CPU_COUNT(&allowed));
    return std::clamp(count, 1, 1024);
  }();
  return cores;
}

void ParallelFor(size_t count, const std::function<void(size_t)>& body) {
  ParallelForIf(true, count, body);
}

void ParallelForIf(bool worthwhile, size_t count, const std::function<void(size_t)>& body) {
  Loop loop{.count = count, .body = body};
  if (worthwhile && count > 1) {
    SharedPool().Run(loop);
  } else {
    loop.Work();
  }
  if (loop.error) std::rethrow_exception(loop.error);
}

void ConcurrentFor(size_t count, int threads, const std::function<void(size_t)>& body) {
  Loop loop{.count = count, .body = body};
  std::deque<Background> helpers;
  while (helpers.size() + 1 < std::min<size_t>(count, threads))
    helpers.emplace_back([&] { loop.Help(); });
  loop.Work();
  loop.Try([&] {
    for (const Background& helper : helpers) helper.Wait();
  });
  helpers.clear();
  if (loop.error) std::rethrow_exception(loop.error);
}

Background::Background(std::function<void()> work) {
  std::packaged_task<void()> task(
      [work = std::move(work)]() mutable { std::exchange(work, nullptr)(); });
  outcome_ = task.get_future();
  thread_ = std::jthread([task = std::move(task)](const std::stop_token& stop) mutable {
    const InterruptScope scope([&] {
      if (stop.stop_requested()) Fail(kInterrupted, "the work was abandoned");
    });
    task();
  });
}

void Background::Wait() const {
  WaitInterruptibly(outcome_);
  outcome_.get();
}

bool Background::done() const {
  return outcome_.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

void OnDemand::Wake() {
  const std::scoped_lock lock(mutex_);
  is_wanted_ = true;
  if (is_running_) return;
  // If no thread can be started, the work waits for the next Wake.
  is_running_ = !TryToCleanUp([&] { thread_.emplace([this] { Run(); }); });
}

void OnDemand::Run() {
  std::unique_lock lock(mutex_);
  while (std::exchange(is_wanted_, false)) {
    lock.unlock();
    work_();
    lock.lock();
  }
  is_running_ = false;
  ended_.notify_all();
}

void OnDemand::Wait() {
  std::unique_lock lock(mutex_);
  ended_.wait(lock, [&] { return !is_running_; });
}

Budget::Reservation Budget::Take(int64_t bytes) {
  bytes = std::min(bytes, total_);
  std::unique_lock lock(mutex_);
  WaitInterruptibly(returned_, lock, [&] { return free_ >= bytes; });
  free_ -= bytes;
  lock.unlock();
  return {this, [this, bytes](void*) {
            const std::scoped_lock returning(mutex_);
            free_ += bytes;
            returned_.notify_all();
          }};
}

}  // namespace calve::inline base
