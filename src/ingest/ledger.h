#pragma once

#include <set>

#include "ingest/spool/records.h"

namespace calve::ingest {

// The batches of one route that a table holds. It is a property of the table, set in the commit of
// each batch, and so outlives the snapshots that carry their write keys.
class Ledger {
 public:
  // "EPOCH:FIRST-LAST,…", oldest first.
  explicit Ledger(std::string_view text);
  std::string ToString() const;

  bool Holds(BatchId batch) const;
  // It forgets old batches to stay small, but none with a number that may still be replayed.
  void Add(BatchId batch, const std::set<uint64_t>& pinned);

 private:
  struct Run {
    uint64_t epoch;
    uint64_t first;
    uint64_t last;
  };

  std::vector<Run> runs_;
};

}  // namespace calve::ingest
