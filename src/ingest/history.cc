#include "ingest/history.h"

#include <algorithm>

#include "maintain/expiry.h"

namespace calve::ingest {
namespace {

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

}  // namespace

input::Provenance ProvenanceOf(const std::string& route) {
  return {
      .of_new_table = {{kCreatorProperty, route}, {"write.metadata.previous-versions-max", "10"}},
      .of_snapshot = {{kRouteEntry, route}}};
}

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

}  // namespace calve::ingest
