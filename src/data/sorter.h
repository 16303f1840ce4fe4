#pragma once

#include <span>
#include <vector>

#include "data/row_keys.h"
#include "data/spill.h"

namespace calve {

// Puts rows into a sort order. Rows with equal keys keep the order in which they came.
class Sorter {
 public:
  Sorter(const SortOrder& order, const Fields& schema)
      : fields_(order.fields), sources_(fields_, schema) {}

  RowKeys KeysOf(std::span<const Batch> batches) const;
  // One sorted stream of sorted runs, and then of `last`. The sorter must outlive it.
  BatchStream Merge(std::vector<Spill::Run> runs, Batch last, Spill& spill) const;

 private:
  std::vector<SortField> fields_;
  SourceColumns sources_;
};

void SortRows(std::span<int32_t> rows, const RowKeys& keys);

}  // namespace calve
