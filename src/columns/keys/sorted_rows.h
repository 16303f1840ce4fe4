#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "columns/column.h"
#include "columns/spill.h"
#include "format/schema/layout.h"

namespace calve::columns {

// Each row's sort key, as bytes that compare in sort order. Null equals null, and NaN equals NaN.
struct RowKeys {
  // The approximate memory that a row's key takes during a sort.
  static constexpr int64_t kBytesEach = 48;

  std::string bytes;
  std::vector<size_t> ends = {0};

  size_t size() const { return ends.size() - 1; }
  std::string_view operator[](size_t row) const {
    return {bytes.data() + ends[row], ends[row + 1] - ends[row]};
  }
};

void SortRows(std::span<int32_t> rows, const RowKeys& keys);

// Puts rows into a sort order. Rows with equal keys keep the order in which they came.
class Sorter {
 public:
  Sorter(const SortOrder& order, const Fields& schema)
      : fields_(order.fields), sources_(fields_, schema) {}

  RowKeys KeysOf(std::span<const Batch> batches) const;
  // Merges the sorted runs and the sorted batch `last`. The sorter must outlive the stream.
  BatchStream Merge(std::vector<Spill::Run> runs, Batch last, Spill& spill) const;

 private:
  std::vector<SortField> fields_;
  TermColumns sources_;
};

// Sorts any number of rows in bounded memory. They can then be read repeatedly.
class SortedRows {
 public:
  SortedRows(const BatchStream& rows, const SortOrder& order, const Fields& columns);

  // This object must outlive the stream.
  BatchStream Read() { return sorter_.Merge(runs_, last_, spill_); }
  RowKeys KeysOf(const Batch& batch) const { return sorter_.KeysOf({&batch, 1}); }
  int64_t size() const { return size_; }

 private:
  // Also adds the rows to `size_`.
  Batch Sort(const Batches& buffered);

  Sorter sorter_;
  Spill spill_;
  std::vector<Spill::Run> runs_;
  Batch last_;
  int64_t size_ = 0;
};

}  // namespace calve::columns
