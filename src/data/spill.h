#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <vector>

#include "base/file.h"
#include "data/batch.h"

namespace calve {

// Batches of one schema, set aside in a temporary file. Threads may share it.
class Spill {
 public:
  struct Block {
    int64_t offset;
    int64_t bytes;
  };
  // Batches in order.
  using Run = std::vector<Block>;

  // Adds the rows to the run, in blocks small enough that many runs can be read side by side.
  void Write(const Batch& batch, Run& run);
  // The spill must outlive the stream.
  BatchStream Read(Run run) const;

 private:
  std::mutex mutex_;
  std::optional<File> file_;
  ArrowSchemaPtr schema_;
  int64_t size_ = 0;
};

}  // namespace calve
