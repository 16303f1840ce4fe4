#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <vector>

#include "parquet/write/footer_writer.h"
#include "storage/storage.h"

namespace calve::parquet {

// The schema and settings that all files of one write share.
struct FileLayout {
  explicit FileLayout(Fields columns)
      : fields(std::move(columns)), leaves(LeavesOf(fields)), limits(leaves.size()) {}

  Fields fields;
  std::vector<Leaf> leaves;
  std::vector<PageLimits> limits;  // For each leaf.
  Compression compression;
  int64_t row_group_bytes = 128 * kMiB;
  int64_t row_group_rows = int64_t{1} << 20;
  // Each file shreds its variants to suit so many of its first rows. With 0, it does not shred.
  int64_t variant_sample_rows = 1000;
};

// Writes one Parquet file. It holds only the open row group, encoded and compressed.
class FileWriter {
 public:
  // `layout` must outlive the writer.
  FileWriter(const FileLayout& layout, std::unique_ptr<storage::OutputFile> output);

  // Takes conformed rows off the front of `batches`, until none is left or the file has reached
  // `file_bytes`. Returns whether there is still room.
  bool Write(std::span<Batch>& batches, int64_t file_bytes);
  void EndRowGroup();
  // Writes the footer. The caller closes the file.
  std::unique_ptr<storage::OutputFile> Finish();

  int64_t Memory() const;
  // These are the layout's, but with the leaves of each variant in its place.
  const std::vector<Leaf>& leaves() const { return layout_->leaves; }
  int64_t bytes() const { return offset_; }
  const std::vector<RowGroupSummary>& row_groups() const { return row_groups_; }

 private:
  void Encode(Batches batches, int64_t raw_bytes);
  void SealPages(ColumnEncoder& encoder);
  int64_t EstimateRowGroupBytes() const;
  void Put(std::string_view bytes);
  void Flush();

  const FileLayout* layout_;
  std::unique_ptr<const FileLayout> shredded_;  // The file's own layout, if it has variants.
  std::unique_ptr<storage::OutputFile> output_;
  std::string unwritten_;
  int64_t offset_ = 0;
  std::vector<RowGroupSummary> row_groups_;
  std::atomic<int64_t> raw_page_bytes_ = 0;  // These two totals give the compression ratio.
  std::atomic<int64_t> page_bytes_ = 0;

  std::vector<std::unique_ptr<ColumnEncoder>> encoders_;
  int64_t open_rows_ = 0;
  std::atomic<int64_t> open_page_bytes_ = 0;
};

}  // namespace calve::parquet
