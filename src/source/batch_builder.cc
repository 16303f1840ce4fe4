#include "source/batch_builder.h"

#include <arrow/type.h>

#include "data/arrow_types.h"

namespace calve {

BatchBuilder::BatchBuilder(const Fields& columns)
    : schema_(ToArrowSchema(columns)), columns_(columns.begin(), columns.end()) {}

std::optional<Batch> BatchBuilder::Finish() {
  if (columns_.empty() || columns_[0].size() == 0) return std::nullopt;
  Batch batch{.rows = columns_[0].size()};
  for (ColumnBuilder& column : columns_) batch.columns.push_back(column.Finish());
  bytes_ = 0;
  return batch;
}

}  // namespace calve
