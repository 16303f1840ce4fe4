#pragma once

#include "ingest/router.h"
#include "ingest/spool/dead_letters.h"
#include "ingest/spool/spool_directory.h"

namespace calve::ingest {

// Where a route's messages can end: its tables and its dead letters. Threads may share it.
class Destination {
 public:
  Destination(const RouteConfig& route, const SpoolDirectory& spool);

  // Opened when first needed, as it may be out of reach.
  std::shared_ptr<Catalog> catalog();

  const RouteConfig& route;
  Runtime& runtime;
  const std::string progress_property;
  Router router;
  DeadLetters letters;

 private:
  std::mutex mutex_;
  std::shared_ptr<Catalog> catalog_;
};

// What became of a parcel.
struct Outcome {
  // Each ResultJson, by the pieces' table.
  Properties results;
  // Why messages were set aside, by their tags.
  Properties refusals;
  int64_t rows_written = 0;
  int64_t rows_rejected = 0;  // Of those.
  int64_t messages_set_aside = 0;
  // Why a table would have taken no rows at all, such as that it is damaged.
  std::string table_failure;
  // Of a replay: a new letter, of the messages that had no table before, to be replayed next.
  std::optional<LetterId> routed;
};

// Takes each message to its table or, if it cannot go there, to the dead letters. A failure that no
// retry mends is thrown only if the route stops on errors, or if it leaves a letter no better off.
// After any failure, another call goes on where this one stopped.
Outcome Deliver(Destination& destination, Parcel parcel);

// What became of one message of a batch that is gone, as far as its tables and the letters tell.
Outcome Recall(Destination& destination, BatchId batch, const Pieces& message);

}  // namespace calve::ingest
