#include "ingest/upkeep.h"

#include <algorithm>

#include "ingest/spool/spool.h"
#include "maintain/compaction.h"

namespace calve::ingest {
namespace {

constexpr int kCommits = 20;
constexpr int kCommitsWhenBehind = 200;
constexpr int64_t kLongestWaitMs = int64_t{5} * 60 * 1000;
constexpr int kFewestFiles = 5;
constexpr std::chrono::seconds kLongestHold{5};

// A failure affects health after this many attempts. A retryable one must also last this long.
constexpr int kLastingFailures = 3;
constexpr int64_t kLastingOutageMs = 60'000;

constexpr const char* kCreatorProperty = "calve.created-by-route";
constexpr const char* kRouteEntry = "calve.route";

constexpr int64_t kWindowMs = 3'600'000;
// A route that commits more often than every five seconds gets a shorter window, so that the
// metadata file stays under 1 MB. Running scans still need some time.
constexpr int64_t kMostSnapshots = 800;
constexpr int64_t kShortestWindowMs = 300'000;
constexpr size_t kWorthwhileShare = 8;

std::optional<int64_t> WindowOf(const TableMetadata& table, int64_t now_ms) {
  if (table.properties.contains("history.expire.max-snapshot-age-ms")) return std::nullopt;
  const std::vector<SnapshotPtr> snapshots = table.SnapshotsInOrder();
  if (std::ssize(snapshots) <= kMostSnapshots) return kWindowMs;
  return std::clamp(now_ms - snapshots.end()[-kMostSnapshots]->timestamp_ms, kShortestWindowMs,
                    kWindowMs);
}

// Returns the snapshots to expire, or none if they are too few to justify reading all manifests.
// The table must own its files.
std::set<int64_t> OwnSnapshotsDue(const Table& table, const std::string& route) {
  const TableMetadata& metadata = *table.metadata;
  if (!metadata.properties.contains(kCreatorProperty)) return {};
  const int64_t now_ms = table.runtime->NowMs();
  std::set<int64_t> old =
      maintain::Expired(table, {.older_than_ms = WindowOf(metadata, now_ms)}, now_ms).snapshots;
  for (const auto& [name, ref] : metadata.refs) old.erase(ref.snapshot_id);
  size_t own = 0;
  for (const SnapshotPtr& snapshot : metadata.snapshots) {
    if (GetText(snapshot->Summary(), kRouteEntry) == route)
      ++own;
    else
      old.erase(snapshot->id);
  }
  // Keep the parent of each snapshot that stays. A scan may have started on the parent just before
  // the child's commit, and another writer's commit can be rolled back only to its parent.
  std::set<int64_t> due = old;
  for (const SnapshotPtr& snapshot : metadata.snapshots) {
    if (!old.contains(snapshot->id) && snapshot->parent_id) due.erase(*snapshot->parent_id);
  }
  if (due.size() * kWorthwhileShare < own) due.clear();
  return due;
}

}  // namespace

input::Provenance ProvenanceOf(const std::string& route) {
  return {
      .of_new_table = {{kCreatorProperty, route}, {"write.metadata.previous-versions-max", "10"}},
      .of_snapshot = {{kRouteEntry, route}}};
}

void Upkeep::NoteCommit(const std::string& fragment_table, bool is_behind) {
  std::unique_lock lock(mutex_);
  TableState& state = tables_[fragment_table];
  ++state.commits;
  state.has_changed = true;
  state.is_behind = is_behind;
  if (!IsDue(state)) return;
  lock.unlock();
  worker_.Wake();
}

bool Upkeep::IsDue(const TableState& state) const {
  const int64_t now_ms = destination_.runtime.SteadyMs();
  if (state.failures > 0) return now_ms >= state.retry_ms;
  if (state.is_behind) return state.commits >= kCommitsWhenBehind;
  // Earlier runs of the service, or a slow trickle, may have left small files too.
  const bool is_overdue = !state.maintained_ms || now_ms - *state.maintained_ms > kLongestWaitMs;
  return state.commits >= kCommits || (state.has_changed && is_overdue);
}

// The loop continues while a table fails, so that health recovers even if no more rows arrive.
void Upkeep::Run() {
  while (true) {
    std::unique_lock lock(mutex_);
    bool is_failing = false;
    for (auto& [table, state] : tables_) {
      if (IsDue(state)) Attempt(table, state, lock);
      is_failing = is_failing || state.failures > 0;
    }
    if (!is_failing) return;
    lock.unlock();
    destination_.runtime.SleepMs(2 * kInterruptInterval.count());
    CheckInterrupt();
  }
}

void Upkeep::Attempt(const std::string& fragment_table, TableState& state,
                     std::unique_lock<std::mutex>& lock) {
  Runtime& runtime = destination_.runtime;
  const bool is_full_run = state.commits >= kCommits || state.failures > 0;
  if (is_full_run) state.commits = 0;
  state.has_changed = false;
  state.maintained_ms = runtime.SteadyMs();
  lock.unlock();
  const TableName name = destination_.router.TableOf(fragment_table);
  std::optional<Error> failure;
  try {
    const std::shared_ptr<Catalog> catalog = destination_.catalog();
    const int fewest_files = is_full_run ? kFewestFiles : kCommits;
    if (const auto table = catalog->FindTable(name)) Maintain(*catalog, *table, fewest_files);
    if (const auto rejects = input::FindRejectsTable(*catalog, name))
      Maintain(*catalog, *rejects, fewest_files);
  } catch (const std::exception& error) {
    failure = AsError(error);
  }
  HoldDeliveries(false);
  CheckInterrupt();
  lock.lock();
  if (!failure) {
    state.failures = 0;
    state.lasting_failure.clear();
    return;
  }
  const int64_t now_ms = runtime.SteadyMs();
  if (state.failures++ == 0) state.failing_since_ms = now_ms;
  // The next attempt waits for as long as the failures have lasted.
  state.retry_ms =
      now_ms + std::clamp<int64_t>(now_ms - state.failing_since_ms, 1000, kLongestWaitMs);
  const std::string text =
      Format("the upkeep of '{}' is put off: {}", name.ToString(), failure->what());
  if (state.failures >= kLastingFailures &&
      (!failure->retryable() || now_ms - state.failing_since_ms >= kLastingOutageMs))
    state.lasting_failure = text;
  runtime.Warn(text);
}

void Upkeep::Maintain(Catalog& catalog, Table table, int fewest_files) {
  const RouteConfig& route = destination_.route;
  const maintain::BackgroundExpiry background{.on_conflict = [this] { HoldDeliveries(true); },
                                              .on_commit = [this] { HoldDeliveries(false); }};
  if (route.compacts) {
    table = maintain::Compact(catalog, table,
                              {.fewest_files = fewest_files,
                               .in_tiers = true,
                               .summary = ProvenanceOf(route.name).of_snapshot,
                               .on_conflict = background.on_conflict})
                .table;
    HoldDeliveries(false);
  }
  if (!maintain::OwnsFiles(table)) return;
  std::optional<maintain::Retention> retention = route.expiry;
  // Expire just the snapshots over the size limit, or the catalog would soon refuse every commit.
  if (!retention && !maintain::SnapshotsOverSizeLimit(table).empty())
    retention = {.older_than_ms = INT64_MAX};
  if (!retention && route.expires_own)
    retention = {.snapshot_ids = OwnSnapshotsDue(table, route.name)};
  if (retention) maintain::ExpireSnapshots(catalog, table, *retention, background);
}

void Upkeep::HoldDeliveries(bool holds) {
  const std::scoped_lock lock(mutex_);
  holds_deliveries_ = holds;
  hold_ended_.notify_all();
}

void Upkeep::WaitWhileHeld() {
  std::unique_lock lock(mutex_);
  hold_ended_.wait_for(lock, kLongestHold, [&] { return !holds_deliveries_; });
  holds_deliveries_ = false;
}

std::string Upkeep::failure() const {
  const std::scoped_lock lock(mutex_);
  for (const auto& [table, state] : tables_) {
    if (!state.lasting_failure.empty()) return state.lasting_failure;
  }
  return "";
}

}  // namespace calve::ingest
