#pragma once

#include "sync/job.h"

// Change capture from PostgreSQL. A *slot* makes the source keep its log from the position that was
// last *confirmed*, and a publication of the same name lists the tables whose changes it sends. A
// mirror is *followed* if it has every transaction before its position, and gets the later ones
// from the log.
//
// A session (capture.cc) locks the slot (slot.h), looks at tables and mirrors (survey.h), refreshes
// each mirror that cannot be followed as it is, and then follows them all (follower.h). It reads
// the stream (log_stream.h), gathers each table's changes (decoder.h), and commits them between two
// of the source's transactions. What the log cannot express, such as a new column, makes a mirror
// *stale*. That ends the session, and the next one refreshes the mirror.
//
// Three rules leave no gap and no double, whenever the process dies:
// - A mirror's position is in the commit of its rows, and earlier transactions are skipped for it.
// - A position is confirmed only when each followed mirror has it, or is in a Checkpoint.
// - A mirror that reaches the slot's position in neither of these ways is refreshed.
namespace calve::sync::capture {

void Capture(Job& job);
// Says what Capture would create in the source. Returns the tables that it would follow, each
// with the reason to refresh it first, or "".
Properties PlanCapture(Job& job);
void RemoveSlot(Job& job);

}  // namespace calve::sync::capture
