#pragma once

#include <cstdint>
#include <list>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>

namespace calve {

// The newest value of each key, for as many of the keys used last as fit. Threads may share it.
template <class T>
class Recent {
 public:
  explicit Recent(int64_t capacity) : room_(capacity) {}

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

}  // namespace calve
