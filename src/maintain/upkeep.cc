#include "maintain/upkeep.h"

#include <algorithm>

#include "base/failure.h"

namespace calve::maintain {
namespace {

constexpr int kCommits = 20;
constexpr int kCommitsWhenBehind = 200;
constexpr int64_t kLongestWaitMs = int64_t{5} * 60 * 1000;
constexpr int kFewestFiles = 5;
constexpr std::chrono::seconds kLongestHold{5};

// A failure affects health after this many attempts. A retryable one must also last this long.
constexpr int kLastingFailures = 3;
constexpr int64_t kLastingOutageMs = 60'000;

constexpr int64_t kWindowMs = 3'600'000;
// A writer that commits more often than every five seconds gets a shorter window, so that the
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
std::set<int64_t> OwnSnapshotsDue(const Table& table, const UpkeepOptions& options) {
  const auto& [mark, writer] = options.snapshot_mark;
  const TableMetadata& metadata = *table.metadata;
  if (!metadata.properties.contains(options.creator_property)) return {};
  const int64_t now_ms = table.runtime->NowMs();
  std::set<int64_t> old =
      Expired(table, {.older_than_ms = WindowOf(metadata, now_ms)}, now_ms).snapshots;
  for (const auto& [name, ref] : metadata.refs) old.erase(ref.snapshot_id);
  size_t own = 0;
  for (const SnapshotPtr& snapshot : metadata.snapshots) {
    if (GetText(snapshot->Summary(), mark) == writer)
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

void Upkeep::RunNow(const std::string& id) { Maintain(id, kCommits); }

void Upkeep::NoteCommit(const std::string& id, bool is_behind) {
  std::unique_lock lock(mutex_);
  TableState& state = tables_[id];
  ++state.commits;
  state.has_changed = true;
  state.is_behind = is_behind;
  if (!IsDue(state)) return;
  lock.unlock();
  worker_.Wake();
}

bool Upkeep::IsDue(const TableState& state) const {
  const int64_t now_ms = options_.runtime->SteadyMs();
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
    options_.runtime->SleepMs(2 * kInterruptInterval.count());
    CheckInterrupt();
  }
}

void Upkeep::Attempt(const std::string& id, TableState& state, std::unique_lock<std::mutex>& lock) {
  Runtime& runtime = *options_.runtime;
  const bool is_full_run = state.commits >= kCommits || state.failures > 0;
  if (is_full_run) state.commits = 0;
  state.has_changed = false;
  state.maintained_ms = runtime.SteadyMs();
  lock.unlock();
  const std::optional<Error> failure =
      FailureOf([&] { Maintain(id, is_full_run ? kFewestFiles : kCommits); });
  HoldDeliveries(false);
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
      Format("the upkeep of '{}' is put off: {}", options_.name_of(id).ToString(), failure->what());
  if (state.failures >= kLastingFailures &&
      (!failure->retryable() || now_ms - state.failing_since_ms >= kLastingOutageMs))
    state.lasting_failure = text;
  runtime.Warn(text);
}

void Upkeep::Maintain(const std::string& id, int fewest_files) {
  const std::shared_ptr<Catalog> catalog = options_.catalog();
  const TableName name = options_.name_of(id);
  if (const auto table = catalog->FindTable(name)) Maintain(*catalog, *table, fewest_files);
  if (!options_.find_companion) return;
  if (const auto other = options_.find_companion(*catalog, name))
    Maintain(*catalog, *other, fewest_files);
}

void Upkeep::Maintain(Catalog& catalog, Table table, int fewest_files) {
  const BackgroundExpiry background{.on_conflict = [this] { HoldDeliveries(true); },
                                    .on_commit = [this] { HoldDeliveries(false); }};
  if (options_.compacts) {
    table = Compact(catalog, table,
                    {.fewest_files = fewest_files,
                     .in_tiers = true,
                     .is_mirror = options_.is_mirror,
                     .summary = {options_.snapshot_mark},
                     .on_conflict = background.on_conflict})
                .table;
    HoldDeliveries(false);
  }
  if (!OwnsFiles(table)) return;
  std::optional<Retention> retention = options_.expiry;
  // Expire just the snapshots over the size limit, or the catalog would soon refuse every commit.
  if (!retention && !SnapshotsOverSizeLimit(table).empty())
    retention = {.older_than_ms = INT64_MAX};
  if (!retention && options_.expires_own)
    retention = {.snapshot_ids = OwnSnapshotsDue(table, options_)};
  if (retention) ExpireSnapshots(catalog, table, *retention, background);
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

}  // namespace calve::maintain
