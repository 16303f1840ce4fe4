#pragma once

#include <optional>
#include <vector>

#include "data/column_builder.h"

namespace calve {

// Gathers the rows that a driver reads into batches.
class BatchBuilder {
 public:
  explicit BatchBuilder(const Fields& columns);

  const ArrowSchemaPtr& schema() const { return schema_; }
  ColumnBuilder& operator[](size_t column) { return columns_[column]; }

  // Notes how much was added, roughly.
  void Count(int64_t bytes) { bytes_ += bytes; }
  bool IsFull() const { return bytes_ >= 2 * kMiB; }
  // Nothing if no row was added.
  std::optional<Batch> Finish();

 private:
  ArrowSchemaPtr schema_;
  std::vector<ColumnBuilder> columns_;
  int64_t bytes_ = 0;
};

}  // namespace calve
