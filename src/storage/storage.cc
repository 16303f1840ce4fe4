#include "storage/storage.h"

#include <algorithm>
#include <atomic>
#include <thread>

#include "base/fail.h"
#include "base/threads/interrupt.h"
#include "base/threads/threads.h"
#include "storage/forwarding_storage.h"
#include "storage/location.h"
#include "storage/object/object_store.h"

namespace calve::storage {
namespace {

class ConfiguredStorage : public ForwardingStorage {
 public:
  ConfiguredStorage(StorageSettings settings, Route route)
      : ForwardingStorage(std::move(route)), settings_(std::move(settings)) {}

  Properties PropertiesFor(const std::string& location) override {
    return settings_.delegation ? settings_.delegation->For(location) : settings_.properties;
  }

 private:
  StorageSettings settings_;
};

// Serves each location by the store that its scheme names.
std::shared_ptr<Storage> MakeAnyStorage(const StorageSettings& settings,
                                        const std::shared_ptr<Runtime>& runtime) {
  const std::shared_ptr<Storage> local = MakeLocalStorage(runtime);
  // Making the stores contacts none of them, but reports a bad setting before any file is blamed.
  const std::map<std::string_view, std::shared_ptr<Storage>> remote = {
      {"s3", MakeS3Store(settings, runtime)},
      {"gs", MakeGcsStore(settings, runtime)},
      {"abfs", MakeAzureStore(settings, runtime)},
      {"webhdfs", MakeWebHdfsStore(settings, runtime)}};
  const auto route = [local, remote](const std::string& location, bool) {
    if (IsLocal(location)) return ForwardingStorage::Target(*local, location);
    const std::string scheme = SchemeOf(location);
    const auto found = remote.find(StoreOf(location));
    if (found == remote.end())
      Fail(kUnsupported, "there is no store for {}://; use s3, gs, abfs or webhdfs", scheme);
    // Error messages quote locations, so they would leak the secret.
    const std::string_view authority = AuthorityOf(location);
    if (authority.find('@', authority.find(':')) != std::string::npos)
      Fail(kDenied, "a {}:// location cannot hold a secret; give that as a property", scheme);
    if (authority.empty() && scheme != "hdfs")
      Fail(kNoSuchFile, "{} names no bucket or host", location);
    return ForwardingStorage::Target(*found->second, location);
  };
  return std::make_shared<ConfiguredStorage>(settings, route);
}

}  // namespace

std::string InputFile::ReadRange(int64_t offset, int64_t size) {
  if (offset < 0 || size < 0 || size > Size() - offset) Fail(kCorrupt, "it is cut short");
  std::string bytes(size, 0);
  ReadAt(offset, bytes);
  return bytes;
}

std::string Storage::Read(const std::string& location) {
  const std::shared_ptr<InputFile> file = Open(location, 0);
  return file->ReadRange(0, file->Size());
}

void Storage::Write(const std::string& location, std::string_view bytes) {
  const std::unique_ptr<OutputFile> file = Create(location);
  file->Write(bytes);
  file->Close();
}

void Storage::TryDelete(const Strings& locations) noexcept {
  if (locations.empty()) return;
  const int threads = IsLocal(locations[0]) ? 1 : ThreadsFor(locations[0]);
  // Once the store stops answering, each further file would only add to the wait.
  std::atomic<bool> timed_out = false;
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t i = next++; i < locations.size() && !timed_out; i = next++) {
      if (TryToCleanUp([&] { Delete(locations[i]); }) == kTimeout) timed_out = true;
    }
  };
  std::vector<std::jthread> helpers;
  while (helpers.size() + 1 < std::min<size_t>(threads, locations.size()))
    helpers.emplace_back(work);
  work();
}

int ThreadsFor(std::string_view location) {
  constexpr int kRequestsAtOnce = 32;
  return IsLocal(location) ? Cores() : std::max(Cores(), kRequestsAtOnce);
}

Environment SystemEnvironment(std::shared_ptr<Runtime> runtime) {
  return {.runtime = runtime,
          .storage = [runtime = std::move(runtime)](const StorageSettings& settings) {
            return MakeAnyStorage(settings, runtime);
          }};
}

}  // namespace calve::storage
