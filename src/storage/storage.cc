#include "storage/storage.h"

#include <algorithm>
#include <atomic>
#include <thread>

#include "base/fail.h"
#include "base/interrupt.h"
#include "base/parallel.h"
#include "storage/any_storage.h"
#include "storage/location.h"

namespace calve {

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
  std::atomic<bool> silent = false;
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t i = next++; i < locations.size() && !silent; i = next++) {
      if (TryToCleanUp([&] { Delete(locations[i]); }) == kTimeout) silent = true;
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

}  // namespace calve
