#pragma once

#include "sync/capture/slot.h"

namespace calve::sync::capture {

// The source's tables, their mirrors and the slot, as a session finds them. Making it changes
// nothing but the report.
struct Survey {
  Survey(Job& job, const Slot& slot);

  // Returns the position before which the mirror is known to have every transaction.
  uint64_t ReachOf(const Mirror& mirror) const;
  // Returns why the mirror cannot go on with the slot's log, or "" if it can.
  std::string ObstacleFor(const Mirror& mirror) const;

  std::string slot_name;
  Slot::State slot_state;
  std::vector<SourceTable> tables;
  // The mirrors of this source that are not chosen, or whose tables are gone.
  std::vector<Table> others;
  Mirrors mirrors;
  // Each of the mirrors is one or the other.
  std::vector<Mirror*> logged;
  Names compared;
  std::vector<Checkpoint> checkpoints;
};

}  // namespace calve::sync::capture
