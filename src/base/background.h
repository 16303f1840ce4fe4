#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <thread>

// For work that mostly waits for a server, and so needs threads of its own instead of cores.
namespace calve {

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

// Calls `body` with 0 to count - 1 on up to `threads` threads, and rethrows the first exception.
void ConcurrentFor(size_t count, int threads, const std::function<void(size_t)>& body);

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

}  // namespace calve
