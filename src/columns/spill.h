#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <vector>

#include "base/file.h"
#include "columns/batch.h"

namespace calve::columns {

// Calls `take` whenever the stream's batches have filled `bytes`, with `row_overhead` counted for
// each row. Returns those that are left at its end. No batch is empty.
Batches ForEachRound(const BatchStream& next, int64_t bytes, int64_t row_overhead,
                     const std::function<void(Batches)>& take);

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

}  // namespace calve::columns
