#include "ingest/upkeep.h"

#include <algorithm>

#include "base/threads/interrupt.h"
#include "ingest/history.h"
#include "maintain/compaction.h"

namespace calve::ingest {
namespace {

constexpr int kCommits = 20;
constexpr int kCommitsWhenBehind = 200;
constexpr int64_t kLongestWaitMs = int64_t{5} * 60 * 1000;
constexpr int kFewestFiles = 5;
constexpr std::chrono::seconds kLongestTurn{5};

// It keeps failing after so many attempts. An outage must also have lasted so long.
constexpr int kLastingFailures = 3;
constexpr int64_t kLastingOutageMs = 60'000;

}  // namespace

void Upkeep::NoteCommit(const std::string& piece_table, bool is_behind) {
  std::unique_lock lock(mutex_);
  Wear& wear = tables_[piece_table];
  ++wear.commits;
  wear.has_changed = true;
  wear.is_behind = is_behind;
  if (!IsDue(wear)) return;
  lock.unlock();
  worker_.Wake();
}

bool Upkeep::IsDue(const Wear& wear) const {
  const int64_t now_ms = destination_.runtime.SteadyMs();
  if (wear.failures > 0) return now_ms >= wear.retry_ms;
  if (wear.is_behind) return wear.commits >= kCommitsWhenBehind;
  // Earlier runs of the service, or a slow trickle, may have left small files too.
  const bool is_overdue = !wear.maintained_ms || now_ms - *wear.maintained_ms > kLongestWaitMs;
  return wear.commits >= kCommits || (wear.has_changed && is_overdue);
}

// While a table fails it stays, so that health recovers without more rows.
void Upkeep::Run() {
  while (true) {
    std::unique_lock lock(mutex_);
    bool is_failing = false;
    for (auto& [table, wear] : tables_) {
      if (IsDue(wear)) Attempt(table, wear, lock);
      is_failing = is_failing || wear.failures > 0;
    }
    if (!is_failing) return;
    lock.unlock();
    destination_.runtime.SleepMs(2 * kInterruptInterval.count());
    CheckInterrupt();
  }
}

void Upkeep::Attempt(const std::string& piece_table, Wear& wear,
                     std::unique_lock<std::mutex>& lock) {
  Runtime& runtime = destination_.runtime;
  const bool is_worn = wear.commits >= kCommits || wear.failures > 0;
  if (is_worn) wear.commits = 0;
  wear.has_changed = false;
  wear.maintained_ms = runtime.SteadyMs();
  lock.unlock();
  const TableName name = destination_.router.TableOf(piece_table);
  std::optional<Error> failure;
  try {
    const std::shared_ptr<Catalog> catalog = destination_.catalog();
    const int fewest_files = is_worn ? kFewestFiles : kCommits;
    if (const auto table = catalog->FindTable(name)) Maintain(*catalog, *table, fewest_files);
    if (const auto rejects = input::FindRejectsTable(*catalog, name))
      Maintain(*catalog, *rejects, fewest_files);
  } catch (const Error& error) {
    failure = error;
  } catch (const std::exception& error) {
    failure.emplace(kUnavailable, error.what());
  }
  WantTurn(false);
  CheckInterrupt();
  lock.lock();
  if (!failure) {
    wear.failures = 0;
    wear.lasting_failure.clear();
    return;
  }
  const int64_t now_ms = runtime.SteadyMs();
  if (wear.failures++ == 0) wear.failing_since_ms = now_ms;
  // It waits as long again as it has been failing.
  wear.retry_ms =
      now_ms + std::clamp<int64_t>(now_ms - wear.failing_since_ms, 1000, kLongestWaitMs);
  const std::string text =
      Format("the upkeep of '{}' is put off: {}", name.ToString(), failure->what());
  if (wear.failures >= kLastingFailures &&
      (!failure->retryable() || now_ms - wear.failing_since_ms >= kLastingOutageMs))
    wear.lasting_failure = text;
  runtime.Warn(text);
}

void Upkeep::Maintain(Catalog& catalog, Table table, int fewest_files) {
  const RouteConfig& route = destination_.route;
  const maintain::BackgroundExpiry routine{.on_conflict = [this] { WantTurn(true); },
                                           .on_commit = [this] { WantTurn(false); }};
  if (route.compacts) {
    table = maintain::Compact(catalog, table,
                              {.fewest_files = fewest_files,
                               .in_tiers = true,
                               .summary = ProvenanceOf(route.name).of_snapshot,
                               .on_conflict = routine.on_conflict})
                .table;
    WantTurn(false);
  }
  if (table.restrictions.hides_history || !maintain::OwnsFiles(table)) return;
  std::optional<maintain::Retention> retention = route.expiry;
  // Those alone go, or the catalog would soon refuse every commit.
  if (!retention && !maintain::SnapshotsOverSizeLimit(table).empty())
    retention = {.older_than_ms = INT64_MAX};
  if (!retention && route.expires_own)
    retention = {.snapshot_ids = OwnSnapshotsDue(table, route.name)};
  if (retention) maintain::ExpireSnapshots(catalog, table, *retention, routine);
}

void Upkeep::WantTurn(bool wants) {
  const std::scoped_lock lock(mutex_);
  wants_turn_ = wants;
  turn_ended_.notify_all();
}

void Upkeep::GiveTurn() {
  std::unique_lock lock(mutex_);
  turn_ended_.wait_for(lock, kLongestTurn, [&] { return !wants_turn_; });
  wants_turn_ = false;
}

std::string Upkeep::failure() const {
  const std::scoped_lock lock(mutex_);
  for (const auto& [table, wear] : tables_) {
    if (!wear.lasting_failure.empty()) return wear.lasting_failure;
  }
  return "";
}

}  // namespace calve::ingest
