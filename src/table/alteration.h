#pragma once

#include <optional>

#include "format/commit.h"

namespace calve {

// Builds a commit to an existing table, with the requirements that the REST protocol pairs with
// each update. What changes nothing is left out.
class Alteration {
 public:
  Alteration(const TableMetadata& table, std::optional<int> format_version);

  void SetSchema(Schema schema);
  // Keeps the identifier columns, if they all still can be.
  void SetColumns(const Fields& columns);
  void SetPartitioning(const Terms& terms, const Fields& columns);
  void SetOrder(const SortOrder& order, bool as_default);

  // Fails if other engines could not load the result.
  Commit Finish();

 private:
  template <class Addition, class T, class Equal>
  int Add(const std::vector<T>& all, T item, const Equal& equal);
  void Require(int TableMetadata::* member);

  const TableMetadata& table_;
  Commit commit_;
  bool redefines_ = false;
};

// Binds the terms. A field keeps the id that the same transform of the same column has had before,
// and its name too unless the term gives one.
PartitionSpec SpecFor(const Terms& terms, const Fields& columns, const TableMetadata& table);

}  // namespace calve
