#include "ingest/upkeep.h"

#include "base/interrupt.h"
#include "maintain/compaction.h"

namespace calve::ingest {
namespace {

constexpr int kCommits = 20;
constexpr int kCommitsWhenBehind = 200;
constexpr int64_t kLongestWaitMs = int64_t{5} * 60 * 1000;
constexpr int kFewestFiles = 5;

}  // namespace

Upkeep::Upkeep(Destination& destination) : destination_(destination), thread_([this] { Run(); }) {}

void Upkeep::NoteCommit(const std::string& piece_table, bool is_behind) {
  const std::scoped_lock lock(mutex_);
  Wear& wear = tables_[piece_table];
  ++wear.commits;
  wear.has_changed = true;
  wear.is_behind = is_behind;
}

void Upkeep::Run() {
  Runtime& runtime = destination_.runtime;
  while (true) {
    runtime.SleepMs(2 * kInterruptInterval.count());
    CheckInterrupt();
    std::unique_lock lock(mutex_);
    for (auto& [table, wear] : tables_) {
      const bool is_worn = wear.commits >= (wear.is_behind ? kCommitsWhenBehind : kCommits);
      // Earlier runs of the service, or a slow trickle, may have left small files too.
      const bool is_overdue =
          !wear.maintained_ms || runtime.SteadyMs() - *wear.maintained_ms > kLongestWaitMs;
      if (!is_worn && (!wear.has_changed || wear.is_behind || !is_overdue)) continue;
      wear = {.commits = is_worn ? 0 : wear.commits, .maintained_ms = runtime.SteadyMs()};
      lock.unlock();
      Maintain(destination_.router.TableOf(table), is_worn ? kFewestFiles : kCommits);
      lock.lock();
    }
  }
}

void Upkeep::Maintain(const TableName& name, int fewest_files) {
  const RouteConfig& route = destination_.route;
  try {
    const std::shared_ptr<Catalog> catalog = destination_.catalog();
    const auto maintain = [&](Table table) {
      if (route.compacts) table = Compact(*catalog, table, fewest_files).table;
      if (table.restrictions.hides_history) return;  // It shows no snapshot to expire.
      if (route.expiry) {
        ExpireSnapshots(*catalog, table, *route.expiry);
      } else if (!SnapshotsWithoutRoom(table).empty()) {
        // Those alone go, or the catalog would soon refuse every commit.
        ExpireSnapshots(*catalog, table, {.older_than_ms = INT64_MAX});
      }
    };
    maintain(catalog->LoadTable(name));
    if (const std::optional<Table> rejects = FindRejectsTable(*catalog, name)) maintain(*rejects);
  } catch (const std::exception& error) {
    CheckInterrupt();
    destination_.runtime.Warn(
        Format("the upkeep of '{}' is put off: {}", name.ToString(), error.what()));
  }
}

}  // namespace calve::ingest
