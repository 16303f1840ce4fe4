#pragma once

#include <cstdint>
#include <deque>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>

namespace calve::inline base {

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

// Lazy values by key, for values that are costly to make and never change. Past the budget the
// oldest are evicted, but never the newest. T::Memory() gives a value's size in bytes.
template <class T>
class Cache {
 public:
  explicit Cache(int64_t budget_bytes) : room_bytes_(budget_bytes) {}

  template <class Make>
  std::shared_ptr<T> Get(const std::string& key, const Make& make) {
    std::unique_lock lock(mutex_);
    const auto lazy = values_.try_emplace(key, std::make_shared<Lazy<T>>()).first->second;
    lock.unlock();
    const auto make_and_charge = [&] {
      T value = make();
      Charge(key, value.Memory() + std::ssize(key));
      return value;
    };
    try {
      return {lazy, &lazy->Get(make_and_charge)};
    } catch (...) {
      // An entry that was never charged would never be evicted.
      lock.lock();
      if (values_.contains(key) && values_.at(key) == lazy) values_.erase(key);
      throw;
    }
  }

  // Adds `bytes` to the recorded size of the value with this key, and evicts others to make room.
  void Charge(const std::string& key, int64_t bytes) {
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

// A thread-safe map that evicts the least recently used keys once their sizes exceed its capacity.
template <class T>
class LruCache {
 public:
  explicit LruCache(int64_t capacity) : room_(capacity) {}

  std::optional<T> Find(const std::string& key) {
    const std::scoped_lock lock(mutex_);
    const auto found = index_.find(key);
    if (found == index_.end()) return std::nullopt;
    entries_.splice(entries_.end(), entries_, found->second);
    return found->second->value;
  }

  void Put(const std::string& key, T value, int64_t size = 1) {
    const std::scoped_lock lock(mutex_);
    if (const auto found = index_.find(key); found != index_.end()) Erase(found->second);
    index_[key] = entries_.insert(entries_.end(), {key, std::move(value), size});
    for (room_ -= size; room_ < 0;) Erase(entries_.begin());
  }

 private:
  struct Entry {
    std::string key;
    T value;
    int64_t size;
  };

  void Erase(std::list<Entry>::iterator entry) {
    room_ += entry->size;
    index_.erase(entry->key);
    entries_.erase(entry);
  }

  std::mutex mutex_;
  std::list<Entry> entries_;
  std::unordered_map<std::string, typename std::list<Entry>::iterator> index_;
  int64_t room_;
};

}  // namespace calve::inline base
