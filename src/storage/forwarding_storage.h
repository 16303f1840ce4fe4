#pragma once

#include <memory>
#include <utility>

#include "storage/storage.h"

namespace calve::storage {

// A base class that forwards each call to the storage and location that Route returns.
class ForwardingStorage : public Storage {
 public:
  std::shared_ptr<InputFile> Open(const std::string& location, int64_t likely_size) override {
    const auto [storage, target] = Route(location, false);
    return storage.Open(target, likely_size);
  }
  std::string Read(const std::string& location) override {
    const auto [storage, target] = Route(location, false);
    return storage.Read(target);
  }
  std::vector<DirectoryEntry> List(const std::string& directory, std::string_view prefix) override {
    const auto [storage, target] = Route(directory, false);
    return storage.List(target, prefix);
  }
  std::unique_ptr<OutputFile> Create(const std::string& location) override {
    const auto [storage, target] = Route(location, true);
    return storage.Create(target);
  }
  void SyncNames(const Strings& locations) override {
    std::map<Storage*, Strings> groups;
    for (const std::string& location : locations) {
      const auto [storage, target] = Route(location, true);
      groups[&storage].push_back(target);
    }
    for (const auto& [storage, targets] : groups) storage->SyncNames(targets);
  }
  bool PutIfAbsent(const std::string& location, std::string_view bytes) override {
    const auto [storage, target] = Route(location, true);
    return storage.PutIfAbsent(target, bytes);
  }
  void Replace(const std::string& location, std::string_view bytes) override {
    const auto [storage, target] = Route(location, true);
    storage.Replace(target, bytes);
  }
  void Delete(const std::string& location) override {
    const auto [storage, target] = Route(location, true);
    storage.Delete(target);
  }
  void MakeDirectory(const std::string& location) override {
    const auto [storage, target] = Route(location, true);
    storage.MakeDirectory(target);
  }

 protected:
  virtual std::pair<Storage&, std::string> Route(const std::string& location, bool writing) = 0;
};

// Wraps `storage` so that any location outside `prefix`, a CanonicalPrefix, fails with kDenied.
std::shared_ptr<Storage> Confine(std::shared_ptr<Storage> storage, const std::string& prefix);

// Wraps `storage` to read a table that was copied from `recorded` to `actual`. It never accesses
// the old location, and refuses to write.
std::shared_ptr<Storage> MakeMovedStorage(std::shared_ptr<Storage> storage,
                                          const std::string& recorded, const std::string& actual);

}  // namespace calve::storage
