#pragma once

#include "ingest/router.h"
#include "ingest/spool/dead_letters.h"
#include "ingest/spool/spool_directory.h"
#include "maintain/upkeep.h"

namespace calve::ingest {

// The summary entry of a snapshot that only moves Kafka's offsets.
constexpr const char* kOffsetsOnlyEntry = "calve.offsets-only";

using FragmentRefs = std::vector<const Fragment*>;
using FragmentSpan = std::span<const Fragment* const>;
// Fragments that a table refuses because of their own rows, each with the reason.
using BadFragments = std::map<const Fragment*, std::string>;

// Where a route's messages can end: its tables and its dead letters. Threads may share it.
class Destination {
 public:
  // `is_service` is false for an operator's command, which may run beside the service.
  Destination(const RouteConfig& route, const SpoolDirectory& spool, bool is_service = false);

  // Opens the catalog on first use, because it may be unreachable when the service starts.
  std::shared_ptr<Catalog> catalog();
  // How the tables are kept up. Their ids are those of Fragment::table.
  maintain::UpkeepOptions upkeep();
  // Limits the calls to the catalog on this thread to the route's timeout.
  InterruptScope Deadline() const;

  std::optional<Table> FindTable(const TableName& name);
  input::Provenance provenance() const;
  // Returns how to append the fragments: the route's options, with their schemas and their key.
  input::AppendOptions OptionsFor(const TableName& name, FragmentSpan fragments);
  // After an append has failed as kInvalid, finds the fragments that are to blame, if any.
  BadFragments FindBadFragments(const TableName& name, FragmentSpan fragments);

  // Fails if replaying these rows on a route with a key could undo later changes.
  void CheckReplayOrder(const TableName& name, FragmentSpan fragments);

  const RouteConfig& route;
  Runtime& runtime;
  const std::string directory;  // The route's, in the spool.
  const std::string progress_property;
  RowSchemas schemas{directory};
  const std::unique_ptr<Payload> payload;
  Router router{route, directory, *payload};
  DeadLetters dead_letters{directory, runtime};
  // Dead letters from Kafka that wait for the commit which skips their records.
  DeadLetters pending_letters{directory, runtime, kPendingFolder};

 private:
  std::mutex mutex_;
  std::shared_ptr<Catalog> catalog_;
  std::map<std::string, int64_t> changed_ms_;  // Of each table, before this process replayed to it.
};

inline bool IsTransient(const Error& error) {
  return error.retryable() || error.kind() == kInterrupted;
}

}  // namespace calve::ingest
