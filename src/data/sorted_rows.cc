#include "data/sorted_rows.h"

#include <numeric>

#include "base/bytes.h"
#include "base/interrupt.h"
#include "data/gather.h"

namespace calve {

SortedRows::SortedRows(const BatchStream& rows, const SortOrder& order, const Fields& columns)
    : sorter_(order, columns) {
  constexpr int64_t kRoundBytes = 64 * kMiB;
  Batches round;
  int64_t bytes = 0;
  while (std::optional<Batch> batch = rows()) {
    CheckInterrupt();
    if (batch->rows == 0) continue;
    size_ += batch->rows;
    // Each row needs a key, and each column of a batch some bookkeeping.
    bytes += batch->Bytes() + (batch->rows * 48) + (std::ssize(columns) * 400);
    round.push_back(std::move(*batch));
    if (bytes < kRoundBytes) continue;
    spill_.Write(Sort(std::exchange(round, {})), runs_.emplace_back());
    bytes = 0;
  }
  if (!round.empty()) last_ = Sort(round);
}

Batch SortedRows::Sort(const Batches& round) const {
  const RowKeys keys = sorter_.KeysOf(round);
  std::vector<int32_t> order(keys.size());
  std::iota(order.begin(), order.end(), 0);
  SortRows(order, keys);
  return Gather(round, order);
}

}  // namespace calve
