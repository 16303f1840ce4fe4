#include "table/commit/new_files.h"

#include <algorithm>

#include "storage/forwarding_storage.h"

namespace calve::table {

namespace {

bool IsAmong(const FileSets& sets, const std::string& file) {
  return std::ranges::any_of(sets, [&](const auto& set) { return set->contains(file); });
}

}  // namespace

class NewFiles::Watcher : public storage::ForwardingStorage {
 public:
  explicit Watcher(std::shared_ptr<Storage> storage) : storage(std::move(storage)) {}

  std::unique_ptr<storage::OutputFile> Create(const std::string& location) override {
    std::unique_ptr<storage::OutputFile> file = storage->Create(location);
    const std::scoped_lock lock(mutex_);
    unsynced.push_back(location);
    return file;
  }

  const std::shared_ptr<Storage> storage;
  Strings unsynced;
  Strings synced;

 protected:
  std::pair<Storage&, std::string> Route(const std::string& location, bool) override {
    return {*storage, location};
  }

 private:
  std::mutex mutex_;
};

NewFiles::~NewFiles() {
  for (const std::shared_ptr<Watcher>& watcher : watchers_) {
    for (Strings* files : {&watcher->unsynced, &watcher->synced}) {
      std::erase_if(*files, [&](const std::string& file) { return IsAmong(kept_, file); });
      watcher->storage->TryDelete(*files);
    }
  }
}

std::shared_ptr<Storage> NewFiles::Watch(std::shared_ptr<Storage> storage) {
  if (watchers_.empty() || watchers_.back()->storage != storage)
    watchers_.push_back(std::make_shared<Watcher>(std::move(storage)));
  return watchers_.back();
}

void NewFiles::Keep(FileSets locations) {
  kept_.clear();
  for (const std::shared_ptr<Watcher>& watcher : watchers_) {
    const auto due = std::ranges::partition(
        watcher->unsynced, [&](const std::string& file) { return !IsAmong(locations, file); });
    if (due.empty()) continue;
    watcher->storage->SyncNames({due.begin(), due.end()});
    std::ranges::move(due, std::back_inserter(watcher->synced));
    watcher->unsynced.erase(due.begin(), due.end());
  }
  kept_ = std::move(locations);
}

}  // namespace calve::table
