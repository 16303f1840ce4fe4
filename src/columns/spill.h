#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <vector>

#include "base/file.h"
#include "columns/batch.h"

namespace calve::columns {

// Buffers the stream's batches, and passes them to `flush` whenever they fill `bytes`, counting
// `row_overhead` for each row. Returns the batches left at the end. Empty batches are dropped.
Batches BufferBatches(const BatchStream& next, int64_t bytes, int64_t row_overhead,
                      const std::function<void(Batches)>& flush);

// Batches of one schema, set aside in a temporary file. Threads may share it.
class Spill {
 public:
  struct Block {
    int64_t offset;
    int64_t bytes;
  };
  // A run is a sequence of blocks that is read back in the order in which it was written.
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

// Keeps batches to be read later, any number of times. Those past `memory_bytes` are spilled.
class SavedBatches {
 public:
  explicit SavedBatches(int64_t memory_bytes) : room_bytes_(memory_bytes) {}

  void Add(Batch batch);
  void AddAll(const BatchStream& next);
  // The stream may outlive this object.
  BatchStream Read() const;

 private:
  int64_t room_bytes_;
  Batches held_;
  std::shared_ptr<Spill> spill_ = std::make_shared<Spill>();
  Spill::Run spilled_;
};

}  // namespace calve::columns
