#include "columns/spill.h"

#include <arrow/io/memory.h>
#include <arrow/ipc/dictionary.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>

#include "base/arrow_status.h"
#include "base/threads/interrupt.h"
#include "columns/column.h"

namespace calve::columns {
namespace {

constexpr int64_t kBlockBytes = 256 * kKiB;
// The memory that a column of a batch takes in addition to its values.
constexpr int64_t kColumnOverheadBytes = 400;

template <class Options>
Options IpcOptions() {
  Options options = Options::Defaults();
  options.max_recursion_depth = 3 * kMostNesting;
  options.use_threads = false;
  return options;
}

}  // namespace

Batches BufferBatches(const BatchStream& next, int64_t bytes, int64_t row_overhead,
                      const std::function<void(Batches)>& flush) {
  Batches buffered;
  int64_t held = 0;
  while (std::optional<Batch> batch = next()) {
    CheckInterrupt();
    if (batch->rows == 0) continue;
    held += batch->Bytes() + (std::ssize(batch->columns) * kColumnOverheadBytes) +
            (batch->rows * row_overhead);
    buffered.push_back(std::move(*batch));
    if (held < bytes) continue;
    flush(std::exchange(buffered, {}));
    held = 0;
  }
  return buffered;
}

void Spill::Write(const Batch& batch, Run& run) {
  std::unique_lock lock(mutex_);
  if (!file_) {
    file_.emplace(File::Temporary());
    arrow::FieldVector fields;
    for (const Column& column : batch.columns) fields.push_back(arrow::field("", column->type));
    schema_ = arrow::schema(fields);
  }
  const File& file = *file_;
  lock.unlock();

  const BatchStream blocks = SplitBatches(StreamOf({batch}), kBlockBytes);
  while (const std::optional<Batch> block = blocks()) {
    const BufferPtr bytes = Unwrap(arrow::ipc::SerializeRecordBatch(
        *ToRecordBatch(*block, schema_), IpcOptions<arrow::ipc::IpcWriteOptions>()));
    lock.lock();
    run.push_back({.offset = std::exchange(size_, size_ + bytes->size()), .bytes = bytes->size()});
    lock.unlock();
    file.WriteAt(run.back().offset, std::string_view(*bytes));
  }
}

BatchStream Spill::Read(Run run) const {
  return [this, run = std::move(run), next = size_t{0}]() mutable -> std::optional<Batch> {
    if (next == run.size() || !file_) return std::nullopt;
    const Block block = run[next++];
    const BufferPtr bytes = Allocate(block.bytes);
    file_->ReadAt(block.offset, bytes->mutable_span_as<char>());
    arrow::io::BufferReader in(bytes);
    const arrow::ipc::DictionaryMemo no_dictionaries;
    return FromRecordBatch(*Unwrap(arrow::ipc::ReadRecordBatch(
        schema_, &no_dictionaries, IpcOptions<arrow::ipc::IpcReadOptions>(), &in)));
  };
}

void SavedBatches::Add(Batch batch) {
  room_bytes_ -= batch.Bytes() + (std::ssize(batch.columns) * kColumnOverheadBytes);
  if (room_bytes_ < 0) return spill_->Write(batch, spilled_);
  held_.push_back(std::move(batch));
}

void SavedBatches::AddAll(const BatchStream& next) {
  while (std::optional<Batch> batch = next()) {
    CheckInterrupt();
    Add(std::move(*batch));
  }
}

BatchStream SavedBatches::Read() const {
  return [spill = spill_, held = StreamOf(held_), spilled = spill_->Read(spilled_)] {
    std::optional<Batch> batch = held();
    return batch ? batch : spilled();
  };
}

}  // namespace calve::columns
