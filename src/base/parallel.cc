#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "base/fail.h"
#include "base/interrupt.h"
#include "base/text.h"

namespace calve {
namespace {

struct Loop {
  size_t count;
  const std::function<void(size_t)>& body;
  std::atomic<size_t> next = 0;
  std::atomic_flag failed;
  std::exception_ptr error;
  int helpers = 0;

  void Work() {
    Try([this] {
      for (size_t i = next++; i < count; i = next++) {
        CheckInterrupt();
        body(i);
      }
    });
  }

  // A helper that waits for a server must notice that the loop has failed.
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

// Never destroyed, as its threads never end. A forked child has none of them, so it starts anew.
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
    const char* setting = std::getenv("CALVE_THREADS");
    cpu_set_t allowed{};
    sched_getaffinity(0, sizeof allowed, &allowed);
    const int count =
        ParseNumber<int>(setting != nullptr ? setting : "").value_or(CPU_COUNT(&allowed));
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

}  // namespace calve
