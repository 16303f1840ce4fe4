#pragma once

#include "sync/job.h"

// Change capture from PostgreSQL. A *slot* makes the source keep its log from the position that was
// last *confirmed*, and a publication of the same name lists the tables whose changes it sends. A
// mirror is *followed* if it has every transaction before its position, and gets the later ones
// from the log.
//
// A session (capture.cc) locks the slot (slot.h), refreshes each mirror that cannot be followed as
// it is, and then follows them all (follower.h). It reads the stream (log_stream.h), gathers each
// table's changes (decoder.h), and commits them between two of the source's transactions. What the
// log cannot express, such as a new column, ends the session, and the next one refreshes that
// mirror.
//
// Three rules leave no gap and no double, whenever the process dies:
// - A mirror's position is in the commit of its rows, and earlier transactions are skipped for it.
// - A position is confirmed only when all followed mirrors have their changes before it, and at
// least
//   one has stored it or a later one. A slot beyond all mirrors has lost changes, and counts as
//   lost.
// - A mirror that is to be refreshed first commits that fact, so the slot may move on without it.
namespace calve::sync::capture {

void Capture(Job& job);
// Says what Capture would create in the source. Returns the mirrors that it would not refresh.
Names PlanCapture(Job& job);
void RemoveSlot(Job& job);

}  // namespace calve::sync::capture
