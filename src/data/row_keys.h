#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "data/batch.h"
#include "format/layout.h"

namespace calve {

// For each row, bytes that compare as the row does. Null equals null, and NaN equals NaN.
class RowKeys {
 public:
  size_t size() const { return ends_.size() - 1; }
  std::string_view operator[](size_t row) const {
    return {bytes_.data() + ends_[row], ends_[row + 1] - ends_[row]};
  }

  // Adds the keys of more rows. `columns` has one for each field.
  void Add(const std::vector<SortField>& fields, const std::vector<Type>& types,
           const Batch& columns);

 private:
  std::string bytes_;
  std::vector<size_t> ends_ = {0};
};

// Finds the source columns of sort or partition fields in batches of a schema.
class SourceColumns {
 public:
  template <class Terms>
  SourceColumns(const Terms& terms, const Fields& schema) {
    for (const auto& term : terms) Add(term.source_id, schema);
  }

  const std::vector<Type>& types() const { return types_; }
  Batch Of(const Batch& batch) const;

 private:
  void Add(int id, const Fields& schema);

  std::vector<std::vector<int>> positions_;
  std::vector<Type> types_;
};

}  // namespace calve
