#pragma once

#include "table/commit/transaction.h"

namespace calve::table {

// Records how far a log has been read, in the commit of the rows that this covers. Given the
// table's properties, it returns those to set. It throws if another reader has moved them.
//
// Progress (progress.h) suits a source whose batches are fixed once made. A log can be cut into
// other batches after a restart, so its reader has to compare and swap a position instead.
using Checkpoint = std::function<Properties(const Properties& table)>;

// The step must make a snapshot, as one with a write key does: a REST catalog notices a rival's
// snapshot, but not a rival's properties.
inline ChangePlanner WithCheckpoint(ChangePlanner plan, Checkpoint checkpoint) {
  if (!checkpoint) return plan;
  return [plan = std::move(plan), checkpoint = std::move(checkpoint)](const Table* base,
                                                                      StepContext& context) {
    const SetProperties update{
        checkpoint(base != nullptr ? base->metadata->properties : Properties())};
    Change change = plan(base, context);
    change.metadata_update.updates.emplace_back(update);
    change.staged = TableAfter({.updates = {update}}, std::move(change.staged));
    return change;
  };
}

}  // namespace calve::table
