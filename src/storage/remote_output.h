#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "base/background.h"
#include "base/bytes.h"
#include "storage/object_store.h"

namespace calve {

// What all uploads of one storage may hold together.
struct UploadMemory {
  // Beyond it, parts that are not yet full wait in temporary files.
  static constexpr int64_t kMostWaitingBytes = 48 * kMiB;

  explicit UploadMemory(int64_t part_bytes) : part_bytes(part_bytes) {}

  const int64_t part_bytes;
  std::atomic<int64_t> waiting_bytes = 0;
  Budget being_sent{64 * kMiB};
};

// Sends a small file in one request, and a large one in parts while it is being written.
std::unique_ptr<OutputFile> CreateRemoteOutput(std::shared_ptr<ObjectStore> store,
                                               std::string location,
                                               std::shared_ptr<UploadMemory> memory);

}  // namespace calve
