#include "storage/remote_storage.h"

#include <set>

#include "base/fail.h"
#include "storage/location.h"
#include "storage/remote_input.h"
#include "storage/remote_output.h"

namespace calve {
namespace {

class RemoteStorage : public Storage {
 public:
  RemoteStorage(std::shared_ptr<ObjectStore> store, int64_t part_bytes)
      : store_(std::move(store)), uploads_(std::make_shared<UploadMemory>(part_bytes)) {}

  std::shared_ptr<InputFile> Open(const std::string& location, int64_t likely_size) override {
    return OpenRemoteInput(store_, location, likely_size);
  }

  std::string Read(const std::string& location) override {
    return store_->Get(location, 0, std::nullopt);
  }

  std::vector<DirectoryEntry> List(const std::string& directory, std::string_view prefix) override {
    std::vector<DirectoryEntry> entries;
    std::set<std::string> tokens;
    ObjectStore::Page page;
    do {
      if (!tokens.insert(page.next_token).second)
        Fail(kUnavailable, "the listing of {} goes round in a circle", directory);
      page = store_->List(directory, prefix, page.next_token);
      for (DirectoryEntry& entry : page.entries) {
        // A flat store lists the directory's own marker too.
        if (!entry.name.empty() && entry.name.starts_with(prefix))
          entries.push_back(std::move(entry));
      }
    } while (!page.next_token.empty());
    return entries;
  }

  std::unique_ptr<OutputFile> Create(const std::string& location) override {
    return CreateRemoteOutput(store_, location, uploads_);
  }

  void SyncNames(const Strings&) override {}

  bool PutIfAbsent(const std::string& location, std::string_view bytes) override {
    const ObjectStore::Creation creation = store_->PutIfAbsent(location, bytes);
    if (creation != ObjectStore::Creation::kExistsNow)
      return creation == ObjectStore::Creation::kCreated;
    try {
      return Read(location) == bytes;
    } catch (const Error& error) {
      throw Error(kUnavailable, error.what());
    }
  }

  void Replace(const std::string& location, std::string_view bytes) override {
    store_->Replace(location, bytes);
  }

  void Delete(const std::string& location) override { store_->Delete(location); }

  void MakeDirectory(const std::string& location) override { store_->MakeDirectory(location); }

 private:
  std::shared_ptr<ObjectStore> store_;
  std::shared_ptr<UploadMemory> uploads_;
};

}  // namespace

void ObjectStore::MakeDirectory(const std::string& location) { Put(Child(location, ""), ""); }

std::shared_ptr<Storage> MakeRemoteStorage(std::shared_ptr<ObjectStore> store, int64_t part_bytes) {
  return std::make_shared<RemoteStorage>(std::move(store), part_bytes);
}

}  // namespace calve
