#pragma once

#include "ingest/router.h"
#include "ingest/spool/dead_letters.h"
#include "ingest/spool/spool_directory.h"
#include "maintain/upkeep.h"

namespace calve::ingest {

// Where a route's messages can end: its tables and its dead letters. Threads may share it.
class Destination {
 public:
  Destination(const RouteConfig& route, const SpoolDirectory& spool);

  // Opens the catalog on first use, because it may be unreachable when the service starts.
  std::shared_ptr<Catalog> catalog();
  // How the tables are kept up. Their ids are those of Fragment::table.
  maintain::UpkeepOptions upkeep();

  const RouteConfig& route;
  Runtime& runtime;
  const std::string progress_property;
  Router router;
  DeadLetters dead_letters;

 private:
  std::mutex mutex_;
  std::shared_ptr<Catalog> catalog_;
};

// The result of a delivery.
struct Outcome {
  // The input::ResultJson of each append, by Fragment::table.
  Properties results;
  // Why messages were set aside, by their tags.
  Properties refusals;
  int64_t rows_written = 0;
  int64_t rows_rejected = 0;  // Counted in `rows_written` too.
  int64_t messages_set_aside = 0;
  // Set if a table failed whatever the rows, for instance because it is damaged.
  std::string table_failure;
  // Set if a replay found tables for messages that had none: a new dead letter to replay next.
  std::optional<DeadLetterId> routed;
};

// Writes each message to its table or, if it cannot go there, to a dead letter. A permanent failure
// is thrown only if the route stops on errors, or if a replay would set all its messages aside
// again. After any failure, another call continues where this one stopped.
Outcome Deliver(Destination& destination, MessageSet messages);

// Works out the outcome for one message of a finished batch, from its tables and the dead letters.
Outcome ReconstructOutcome(Destination& destination, BatchId batch, const Fragments& message);

}  // namespace calve::ingest
