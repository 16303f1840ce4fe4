#include "table/commit/new_files.h"

#include <algorithm>
#include <mutex>

#include "storage/forwarding_storage.h"

namespace calve::table {
namespace {

bool IsAmong(const FileSets& sets, const std::string& file) {
  return std::ranges::any_of(sets, [&](const auto& set) { return set->contains(file); });
}

}  // namespace

class NewFiles::TrackingStorage : public storage::ForwardingStorage {
 public:
  explicit TrackingStorage(std::shared_ptr<Storage> inner)
      : ForwardingStorage(inner), storage(std::move(inner)) {}

  std::unique_ptr<storage::OutputFile> Create(const std::string& location) override {
    std::unique_ptr<storage::OutputFile> file = storage->Create(location);
    const std::scoped_lock lock(mutex_);
    unsynced.push_back(location);
    return file;
  }

  const std::shared_ptr<Storage> storage;
  Strings unsynced;
  Strings synced;

 private:
  std::mutex mutex_;
};

NewFiles::~NewFiles() {
  for (const std::shared_ptr<TrackingStorage>& tracked : storages_) {
    for (Strings* files : {&tracked->unsynced, &tracked->synced}) {
      std::erase_if(*files, [&](const std::string& file) { return IsAmong(kept_, file); });
      tracked->storage->TryDelete(*files);
    }
  }
}

std::shared_ptr<Storage> NewFiles::Track(std::shared_ptr<Storage> storage) {
  if (storages_.empty() || storages_.back()->storage != storage)
    storages_.push_back(std::make_shared<TrackingStorage>(std::move(storage)));
  return storages_.back();
}

void NewFiles::KeepOnly(FileSets locations) {
  kept_.clear();
  for (const std::shared_ptr<TrackingStorage>& tracked : storages_) {
    const auto due = std::ranges::partition(
        tracked->unsynced, [&](const std::string& file) { return !IsAmong(locations, file); });
    if (due.empty()) continue;
    tracked->storage->SyncNames({due.begin(), due.end()});
    std::ranges::move(due, std::back_inserter(tracked->synced));
    tracked->unsynced.erase(due.begin(), due.end());
  }
  kept_ = std::move(locations);
}

}  // namespace calve::table
