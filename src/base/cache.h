#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>

namespace calve {

// A value that the first thread to need it makes, while the others wait.
template <class T>
class Lazy {
 public:
  template <class Make>
  T& Get(const Make& make) {
    const std::scoped_lock lock(mutex_);
    if (!value_) value_.emplace(make());
    return *value_;
  }

 private:
  std::mutex mutex_;
  std::optional<T> value_;
};

// Lazy values by key. Past the budget the oldest are forgotten, but never the newest.
template <class T>
class Cache {
 public:
  explicit Cache(int64_t budget_bytes) : room_bytes_(budget_bytes) {}

  template <class Make>
  std::shared_ptr<T> Get(const std::string& key, const Make& make) {
    std::unique_lock lock(mutex_);
    const auto lazy = values_.try_emplace(key, std::make_shared<Lazy<T>>()).first->second;
    lock.unlock();
    return {lazy, &lazy->Get([&] {
              T value = make();
              Admit(key, value.Memory() + std::ssize(key));
              return value;
            })};
  }

  // Counts memory that the value with this key has taken on.
  void Admit(const std::string& key, int64_t bytes) {
    const std::scoped_lock lock(mutex_);
    for (room_bytes_ -= bytes; room_bytes_ < 0 && !admitted_.empty(); admitted_.pop_front()) {
      if (admitted_.front().first != key) values_.erase(admitted_.front().first);
      room_bytes_ += admitted_.front().second;
    }
    admitted_.emplace_back(key, bytes);
  }

 private:
  std::mutex mutex_;
  std::unordered_map<std::string, std::shared_ptr<Lazy<T>>> values_;
  std::deque<std::pair<std::string, int64_t>> admitted_;
  int64_t room_bytes_;
};

}  // namespace calve
