#pragma once

#include <memory>
#include <utility>

#include "storage/storage.h"

namespace calve::storage {

// Forwards each call to the storage and location that its route returns.
class ForwardingStorage : public Storage {
 public:
  using Target = std::pair<Storage&, std::string>;
  using Route = std::function<Target(const std::string& location, bool writing)>;

  explicit ForwardingStorage(Route route) : route_(std::move(route)) {}
  // Forwards every call unchanged, for a subclass that overrides a few.
  explicit ForwardingStorage(const std::shared_ptr<Storage>& inner)
      : route_([inner](const std::string& location, bool) { return Target(*inner, location); }) {}

  std::shared_ptr<InputFile> Open(const std::string& location, int64_t likely_size) override {
    const auto [storage, target] = route_(location, false);
    return storage.Open(target, likely_size);
  }
  std::string Read(const std::string& location) override {
    const auto [storage, target] = route_(location, false);
    return storage.Read(target);
  }
  std::vector<DirectoryEntry> List(const std::string& directory, std::string_view prefix) override {
    const auto [storage, target] = route_(directory, false);
    return storage.List(target, prefix);
  }
  std::unique_ptr<OutputFile> Create(const std::string& location) override {
    const auto [storage, target] = route_(location, true);
    return storage.Create(target);
  }
  void SyncNames(const Strings& locations) override {
    std::map<Storage*, Strings> groups;
    for (const std::string& location : locations) {
      const auto [storage, target] = route_(location, true);
      groups[&storage].push_back(target);
    }
    for (const auto& [storage, targets] : groups) storage->SyncNames(targets);
  }
  Properties PropertiesFor(const std::string& location) override {
    const auto [storage, target] = route_(location, false);
    return storage.PropertiesFor(target);
  }
  bool PutIfAbsent(const std::string& location, std::string_view bytes) override {
    const auto [storage, target] = route_(location, true);
    return storage.PutIfAbsent(target, bytes);
  }
  void Replace(const std::string& location, std::string_view bytes) override {
    const auto [storage, target] = route_(location, true);
    storage.Replace(target, bytes);
  }
  void Delete(const std::string& location) override {
    const auto [storage, target] = route_(location, true);
    storage.Delete(target);
  }
  void MakeDirectory(const std::string& location) override {
    const auto [storage, target] = route_(location, true);
    storage.MakeDirectory(target);
  }

 private:
  const Route route_;
};

// Wraps `storage` so that any location outside `prefix`, a CanonicalPrefix, fails with kDenied.
std::shared_ptr<Storage> Confine(const std::shared_ptr<Storage>& storage,
                                 const std::string& prefix);

// Wraps `storage` to read a table that was copied from `recorded` to `actual`. It never accesses
// the old location, and refuses to write.
std::shared_ptr<Storage> MakeMovedStorage(const std::shared_ptr<Storage>& storage,
                                          const std::string& recorded, const std::string& actual);

}  // namespace calve::storage
