#pragma once

#include "ingest/destination.h"

namespace calve::ingest {

// The reason of a dead letter whose data a birth has explained, and that is being replayed.
constexpr std::string_view kCutShortWhileWaiting = "a replay after a birth was cut short";

// The result of a delivery.
struct Outcome {
  // The input::ResultJson of each append, by Fragment::table.
  Properties results;
  // Why messages were set aside, by their tags.
  Properties refusals;
  int64_t rows_written = 0;
  int64_t rows_rejected = 0;  // Counted in `rows_written` too.
  int64_t messages_set_aside = 0;
  int64_t messages_waiting = 0;  // For a birth. They are not counted as set aside.
  // Set if a table failed whatever the rows, for instance because it is damaged.
  std::string table_failure;
  // Set if a replay found tables for messages that had none: a new dead letter to replay next.
  std::optional<DeadLetterId> routed;
};

// Writes each message to its table or, if it cannot go there, to a dead letter. A permanent failure
// is thrown only if the route stops on errors, or if a replay would set all its messages aside
// again. After any failure, another call continues where this one stopped.
Outcome Deliver(Destination& destination, MessageSet messages);

// Sums up the faults of these fragments, as the reason of their dead letter.
std::string ReasonOf(FragmentSpan faulty);

// Delivers a dead letter, and then any that this has found tables for, and removes them. `on_next`
// is told which one is next. The caller must hold the dead letters' lock.
Outcome Replay(Destination& destination, const DeadLetterId& id,
               const std::function<void(const DeadLetterId&)>& on_next = nullptr);

// Works out the outcome for one message of a finished batch, from its tables and the dead letters.
Outcome ReconstructOutcome(Destination& destination, BatchId batch, const Fragments& message);

}  // namespace calve::ingest
