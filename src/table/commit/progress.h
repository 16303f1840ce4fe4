#pragma once

#include <set>

#include "base/properties.h"

namespace calve::table {

// Says that a batch of a source has been read. It is stored in the commit of that batch's rows, so
// the rows and the record of them land together or not at all. It is a property of the table, and
// so outlives the snapshots, whose write keys expire with them.
//
// A source numbers its batches within epochs. The property lists the committed ones as ranges,
// "EPOCH:FIRST-LAST,…", oldest first. One commit adds one number.
struct Progress {
  std::string property;
  uint64_t epoch = 0;
  uint64_t number = 0;
  // Old ranges are forgotten to keep the property small, except those with one of these numbers.
  // The ingest service pins the batches that a dead letter may deliver again.
  std::set<uint64_t> pinned;

  // Whether a table with these properties has the batch.
  bool IsIn(const Properties& table) const;
  // The property to set in the commit that adds the batch to that table.
  Properties AddedTo(const Properties& table) const;
};

}  // namespace calve::table
