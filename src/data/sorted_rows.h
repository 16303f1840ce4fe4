#pragma once

#include "data/sorter.h"

namespace calve {

// Any number of rows, sorted in bounded memory, to be read as often as needed.
class SortedRows {
 public:
  SortedRows(const BatchStream& rows, const SortOrder& order, const Fields& columns);

  // It must outlive the stream.
  BatchStream Read() { return sorter_.Merge(runs_, last_, spill_); }
  RowKeys KeysOf(const Batch& batch) const { return sorter_.KeysOf({&batch, 1}); }
  int64_t size() const { return size_; }

 private:
  Batch Sort(const Batches& round) const;

  Sorter sorter_;
  Spill spill_;
  std::vector<Spill::Run> runs_;
  Batch last_;
  int64_t size_ = 0;
};

}  // namespace calve
