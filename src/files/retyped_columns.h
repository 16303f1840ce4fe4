#pragma once

#include <map>
#include <set>

#include "format/commit.h"

namespace calve::files {

// Iceberg gives a column a new id when it gets a type that its old one does not promote to. Files
// of older snapshots and of late writers still have the values under the old id, so the table
// property "calve.retyped-columns" links the two, as in "7:2,9:7".
class RetypedColumns {
 public:
  explicit RetypedColumns(const Properties& properties);

  bool empty() const { return links_.empty(); }
  // The ids that this column has had and will have, newest first.
  std::set<int, std::greater<>> OtherIdsOf(int id) const;

  // Adds to the commit a link for each column of `next` that takes the name of one in `table`.
  static void Record(const TableMetadata& table, const Fields& next, Commit& commit);

 private:
  void Link(const Fields& before, const Fields& after);

  std::map<int, int> links_;  // From the new id to the old.
};

}  // namespace calve::files
