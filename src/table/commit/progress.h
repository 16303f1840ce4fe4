#pragma once

#include <set>

#include "base/properties.h"

namespace calve::table {

// How far a source has been read. It is stored in the commit of the rows that it covers, so the
// rows and the record of them land together or not at all. It is a property of the table, and so
// outlives the snapshots, whose write keys expire with them.
//
// A source numbers its batches within epochs. The property lists the committed ones as ranges,
// "EPOCH:FIRST-LAST,…", oldest first.
struct Progress {
  std::string property;
  uint64_t epoch = 0;
  uint64_t number = 0;
  // Old ranges are forgotten to keep the property small, but none that has one of these numbers,
  // since their batches may be offered again.
  std::set<uint64_t> pinned;

  // Whether a table with these properties has the batch.
  bool IsIn(const Properties& table) const;
  // The property to set in the commit that adds the batch to that table.
  Properties AddedTo(const Properties& table) const;
};

}  // namespace calve::table
