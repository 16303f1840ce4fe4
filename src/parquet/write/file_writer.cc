#include "parquet/write/file_writer.h"

#include <algorithm>

#include "base/threads/threads.h"
#include "parquet/write/variants.h"

namespace calve::parquet {
namespace {

constexpr int64_t kParallelBytes = 256 * kKiB;
constexpr int64_t kWriteBytes = 256 * kKiB;
// A row group may miss its target size by 1/kTolerance, so that it takes few steps to fill.
constexpr int64_t kTolerance = 32;
constexpr size_t kSampleStep = 16;

}  // namespace

FileWriter::FileWriter(const FileLayout& layout, std::unique_ptr<storage::OutputFile> output)
    : layout_(&layout), output_(std::move(output)) {
  Put(kMagic);
}

bool FileWriter::Write(std::span<Batch>& batches, int64_t file_bytes) {
  if (!shredded_ && HasVariants(*layout_)) {
    shredded_ = ShreddedLayout(*layout_, batches);
    layout_ = shredded_.get();
  }
  const int64_t slack = std::max(kKiB, std::min(file_bytes, layout_->row_group_bytes) / kTolerance);
  while (!batches.empty() && (offset_ < file_bytes || row_groups_.empty())) {
    const int64_t target = std::min(layout_->row_group_bytes, file_bytes - offset_ + slack);
    // Rows take no more room encoded than raw, so this many cannot overshoot by much.
    const int64_t room = std::max(target - EstimateRowGroupBytes(), slack);
    Batches step;
    int64_t step_bytes = 0;
    while (!batches.empty() && step_bytes < room && open_rows_ < layout_->row_group_rows) {
      Batch& batch = batches.front();
      const int64_t row_bytes = 1 + (batch.Bytes() / std::max<int64_t>(batch.rows, 1));
      const int64_t rows = std::min({batch.rows, 1 + ((room - step_bytes) / row_bytes),
                                     layout_->row_group_rows - open_rows_});
      step.push_back(batch.Slice(0, rows));
      step_bytes += rows * row_bytes;
      open_rows_ += rows;
      batch = rows == batch.rows ? Batch{} : batch.Slice(rows, batch.rows - rows);
      if (batch.rows == 0) batches = batches.subspan(1);
    }
    Encode(std::move(step), step_bytes);
    if (open_rows_ >= layout_->row_group_rows || EstimateRowGroupBytes() >= target) EndRowGroup();
  }
  return offset_ < file_bytes;
}

void FileWriter::Encode(Batches batches, int64_t raw_bytes) {
  ParallelForIf(raw_bytes >= kParallelBytes, shredded_ ? batches.size() : 0,
                [&](size_t i) { ShredVariants(*layout_, batches[i]); });
  for (size_t i = encoders_.size(); i < layout_->leaves.size(); ++i) {
    encoders_.push_back(ColumnEncoder::Make(layout_->leaves[i], layout_->limits[i]));
  }
  // The largest columns go first, so that no core is left alone with a large one at the end.
  std::vector<std::pair<int64_t, size_t>> by_size;
  for (const Leaf& leaf : layout_->leaves) {
    by_size.emplace_back(
        -columns::BytesOfColumn(*batches[0].columns[leaf.steps[0].position], 0, batches[0].rows),
        by_size.size());
  }
  std::ranges::sort(by_size);
  ParallelForIf(raw_bytes >= kParallelBytes, encoders_.size(), [&](size_t turn) {
    const size_t i = by_size[turn].second;
    const int position = layout_->leaves[i].steps[0].position;
    for (const Batch& batch : batches) {
      if (batch.rows > 0) encoders_[i]->Append(*batch.columns[position]);
    }
    SealPages(*encoders_[i]);
  });
}

// Compresses new pages while they are in the cache. Cores that have run out of columns join in.
void FileWriter::SealPages(ColumnEncoder& encoder) {
  std::vector<size_t> fresh;
  for (size_t i = 0; i < encoder.pages.size(); ++i) {
    if (encoder.pages[i].header.empty()) fresh.push_back(i);
  }
  if (fresh.empty()) return;
  // Every kSampleStep-th page goes through the codec, as the standard that later pages must meet.
  const Page* sample =
      fresh[0] > 0 ? &encoder.pages[(fresh[0] - 1) / kSampleStep * kSampleStep] : nullptr;
  const bool large = std::ssize(encoder.pages[fresh[0]].body) >= kParallelBytes / 4;
  ParallelForIf(large, fresh.size(), [&](size_t i) {
    Page& page = encoder.pages[fresh[i]];
    page.Seal(layout_->compression, fresh[i] % kSampleStep == 0 ? nullptr : sample);
    raw_page_bytes_ += page.raw_bytes;
    page_bytes_ += std::ssize(page.body);
    open_page_bytes_ += std::ssize(page.header) + std::ssize(page.body);
  });
}

int64_t FileWriter::EstimateRowGroupBytes() const {
  int64_t open_bytes = 0;
  for (const auto& encoder : encoders_) open_bytes += encoder->OpenBytes();
  const double ratio =
      static_cast<double>(page_bytes_ + 1) / static_cast<double>(raw_page_bytes_ + 1);
  return open_page_bytes_ + static_cast<int64_t>(static_cast<double>(open_bytes) * ratio);
}

int64_t FileWriter::Memory() const {
  int64_t bytes = open_page_bytes_;
  for (const auto& encoder : encoders_) bytes += encoder->OpenMemory();
  return bytes;
}

void FileWriter::EndRowGroup() {
  if (open_rows_ == 0) return;
  const bool large = Memory() >= 4 * kParallelBytes;
  ParallelForIf(large, encoders_.size(), [&](size_t i) {
    encoders_[i]->Finish();
    SealPages(*encoders_[i]);
  });
  RowGroupSummary& group = row_groups_.emplace_back();
  group.rows = std::exchange(open_rows_, 0);
  for (size_t i = 0; i < encoders_.size(); ++i) {
    group.chunks.push_back(Summarize(encoders_[i]->pages, layout_->leaves[i].type, offset_));
    for (const Page& page : encoders_[i]->pages) {
      Put(page.header);
      Put(page.body);
    }
  }
  for (size_t i = 0; i < encoders_.size(); ++i) {
    if (auto& filter = encoders_[i]->bloom_filter) {
      const int64_t start = offset_;
      Put(filter->Finish());
      group.chunks[i].bloom_filter = {start, offset_ - start};
    }
  }
  encoders_.clear();
  open_page_bytes_ = 0;
}

std::unique_ptr<storage::OutputFile> FileWriter::Finish() {
  EndRowGroup();
  Put(SerializeTail(layout_->fields, layout_->leaves, row_groups_, layout_->compression.codec,
                    offset_));
  Flush();
  return std::move(output_);
}

void FileWriter::Put(std::string_view bytes) {
  offset_ += std::ssize(bytes);
  const bool large = std::ssize(bytes) >= kWriteBytes / 4;
  if (!large) unwritten_ += bytes;
  if (large || std::ssize(unwritten_) >= kWriteBytes) Flush();
  if (large) output_->Write(bytes);
}

void FileWriter::Flush() {
  output_->Write(unwritten_);
  unwritten_.clear();
}

}  // namespace calve::parquet
