#pragma once

#include <map>
#include <set>

#include "format/commit.h"

namespace calve::files {

// A column is retyped, and gets a new field id, when its type changes other than by promotion.
// Files of older snapshots and of late writers still have the values under the old id, so the table
// property "calve.retyped-columns" links each new id to the old, as in "7:2,9:7".
class RetypedColumns {
 public:
  explicit RetypedColumns(const Properties& properties);

  bool empty() const { return links_.empty(); }
  // Returns the column's earlier and later ids, newest first.
  std::set<int, std::greater<>> OtherIdsOf(int id) const;

  // Adds to the commit a link for each column of `next` that has a new id under an existing name.
  static void Record(const TableMetadata& table, const Fields& next, Commit& commit);

 private:
  void Link(const Fields& before, const Fields& after);

  std::map<int, int> links_;  // From the new id to the old.
};

}  // namespace calve::files
