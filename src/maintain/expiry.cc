#include "maintain/expiry.h"

#include <algorithm>
#include <ranges>

#include "base/time/calendar.h"
#include "catalog/pointer/pointer_catalog.h"
#include "storage/location.h"
#include "table/commit/transaction.h"
#include "table/define/definition.h"
#include "table/read/reachable.h"

namespace calve::maintain {
namespace {

constexpr int64_t kDefaultAgeMs = 5 * kSecondsPerDay * 1000;

std::set<int64_t> Unreferenced(const TableMetadata& table, std::set<int64_t> chosen) {
  for (const auto& [name, ref] : table.refs) {
    if (!chosen.contains(ref.snapshot_id)) continue;
    Fail(kInvalid, "snapshot {} cannot expire, as the {} '{}' is at it", ref.snapshot_id,
         ref.is_branch ? "branch" : "tag", name);
  }
  std::erase_if(chosen, [&](int64_t id) { return table.FindSnapshot(id) == nullptr; });
  return chosen;
}

Commit Removal(const TableMetadata& table, const Expired& expired) {
  Commit commit = table::EmptyCommit(table);
  // The commit must fail if another writer moves a ref back to an expiring snapshot.
  for (const auto& [name, ref] : table.refs)
    commit.requirements.emplace_back(AssertRef{name, ref.snapshot_id});
  for (const std::string& name : expired.refs) commit.updates.emplace_back(RemoveSnapshotRef{name});
  if (!expired.snapshots.empty())
    commit.updates.emplace_back(
        RemoveSnapshots{{expired.snapshots.begin(), expired.snapshots.end()}});
  return commit;
}

}  // namespace

std::set<int64_t> SnapshotsOverSizeLimit(const Table& table) {
  // Allows for a snapshot's entry in the snapshot log, and for whitespace that a server may add.
  constexpr int64_t kExtraBytes = 250;
  std::set<int64_t> ids;
  if (table.restrictions.max_metadata_bytes == 0) return ids;
  int64_t room_bytes = table.restrictions.max_metadata_bytes / 2;
  const std::vector<SnapshotPtr> snapshots = table.metadata->SnapshotsInOrder();
  for (const SnapshotPtr& snapshot : std::views::reverse(snapshots)) {
    room_bytes -= std::ssize(snapshot->source) + kExtraBytes;
    if (room_bytes < 0) ids.insert(snapshot->id);
  }
  return ids;
}

Expired::Expired(const Table& owner, const Retention& retention, int64_t now_ms) {
  const TableMetadata& table = *owner.metadata;
  if (retention.snapshot_ids) {
    snapshots = Unreferenced(table, *retention.snapshot_ids);
    return;
  }
  const auto setting = [&](std::optional<int64_t> given, const char* name, int64_t fallback) {
    return given ? *given
                 : GetInteger(table.properties, Format("history.expire.{}", name), fallback);
  };
  // A writer's clock may be ahead. Clamping makes an age of 0 expire such snapshots too.
  const auto is_older = [&](const Snapshot& snapshot, int64_t age_ms) {
    return now_ms - std::clamp<int64_t>(snapshot.timestamp_ms, 0, now_ms) >= age_ms;
  };
  const int64_t age_ms = setting(retention.older_than_ms, "max-snapshot-age-ms", kDefaultAgeMs);
  const int64_t count = setting(retention.keep_snapshots, "min-snapshots-to-keep", 1);

  const std::set<int64_t> over_limit = SnapshotsOverSizeLimit(owner);
  const auto is_old = [&](const Snapshot& snapshot, int64_t age) {
    return is_older(snapshot, age) || over_limit.contains(snapshot.id);
  };

  std::set<int64_t> kept;
  std::set<int64_t> on_branches;
  for (const auto& [name, ref] : table.refs) {
    const Snapshot* head = table.FindSnapshot(ref.snapshot_id);
    if (head == nullptr) continue;
    if (name != kMainBranch &&
        is_older(*head, setting(ref.max_ref_age_ms, "max-ref-age-ms", INT64_MAX))) {
      refs.push_back(name);
      continue;
    }
    kept.insert(head->id);
    if (!ref.is_branch) continue;
    int64_t newer = 0;
    for (const Snapshot* snapshot : table.Ancestry(head)) {
      on_branches.insert(snapshot->id);
      if (newer++ < (ref.min_snapshots_to_keep ? *ref.min_snapshots_to_keep : count) ||
          !is_old(*snapshot, ref.max_snapshot_age_ms.value_or(age_ms)))
        kept.insert(snapshot->id);
    }
  }
  for (const SnapshotPtr& snapshot : table.snapshots) {
    if (!kept.contains(snapshot->id) && snapshot->id != retention.pinned_snapshot_id &&
        (on_branches.contains(snapshot->id) || is_old(*snapshot, age_ms)))
      snapshots.insert(snapshot->id);
  }
}

std::optional<StoredFiles> FilesOnlyOf(const std::set<int64_t>& snapshots, const Table& table,
                                       FileCleanup& cleanup) {
  if (CatalogManagesFiles(table)) return std::nullopt;
  if (snapshots.empty()) return StoredFiles{};
  table::CheckHeads(table);
  const Commit removal{.updates = {RemoveSnapshots{{snapshots.begin(), snapshots.end()}}}};
  cleanup.KeepAllOf(table::TableAfter(removal, table));
  std::vector<SnapshotPtr> expiring = table.metadata->snapshots;
  std::erase_if(expiring, [&](const SnapshotPtr& s) { return !snapshots.contains(s->id); });
  StoredFiles files;
  bool is_known = true;
  table::ForEachFileOf(
      table, expiring,
      [&](const std::string& location, int64_t bytes) { files.emplace(location, bytes); },
      [&](const Error& error) {
        if (std::exchange(is_known, false))
          table.runtime->Warn(Format("no file of '{}' is deleted this time: {}",
                                     table.name.ToString(), error.what()));
      });
  if (!is_known) return std::nullopt;
  files = cleanup.Deletable(std::move(files));
  const std::string directory = catalog::MetadataDirectory(*table.metadata);
  for (const storage::DirectoryEntry& entry : table.storage->List(directory, "")) {
    if (const auto file = files.find(storage::Child(directory, entry.name)); file != files.end())
      file->second = entry.bytes;
  }
  return files;
}

ExpiryResult ExpireSnapshots(Catalog& catalog, const Table& table, const Retention& retention,
                             const std::optional<BackgroundExpiry>& background) {
  RequireOwnFiles(table, "expire its snapshots");
  const int64_t now_ms = table.runtime->NowMs();
  const Expired planned(table, retention, now_ms);
  if (planned.snapshots.empty() && planned.refs.empty()) return {table, StoredFiles{}};
  // Manifests are read first, so that each commit attempt is quick enough to beat other writers.
  FileCleanup cleanup(table);
  std::optional<StoredFiles> files = FilesOnlyOf(planned.snapshots, table, cleanup);
  const auto plan = [&](const Table& base) {
    RequireOwnFiles(base, "expire its snapshots");
    Expired expired(base, retention, now_ms);
    std::erase_if(expired.snapshots, [&](int64_t id) { return !planned.snapshots.contains(id); });
    return table::ChangeBy(Removal(*base.metadata, expired), base);
  };
  const Table after =
      table::CommitChange(catalog, table, plan, background ? background->on_conflict : nullptr)
          .table;
  if (background) background->on_commit();
  if (files && !files->empty()) {
    if (IsRegisteredTwice(catalog, after, background.has_value())) return {after, std::nullopt};
    cleanup.KeepAllOf(after);
    files = cleanup.Deletable(std::move(*files));
    cleanup.Delete(*files);
  }
  return {after, std::move(files)};
}

}  // namespace calve::maintain
