#pragma once

#include "maintain/sweep.h"

namespace calve::maintain {

// What is not set here comes from the table's history.expire.* properties. A branch's own settings
// beat both.
struct Retention {
  std::optional<int64_t> keep_snapshots;
  std::optional<int64_t> older_than_ms;
  // A snapshot that stays whatever its age.
  std::optional<int64_t> spared;
  // If set, these snapshots go, and the rest of the settings do not count.
  std::optional<std::set<int64_t>> exactly;
};

// The snapshots that do not fit in half of what the catalog allows a metadata file. They count as
// old, or the table would soon take no commit.
std::set<int64_t> SnapshotsWithoutRoom(const Table& table);

// What has outlived its retention.
struct Expired {
  Expired(const Table& owner, const Retention& retention, int64_t now_ms);

  Strings refs;
  std::set<int64_t> snapshots;
};

// The files that only these snapshots reach, and that the sweep does not keep already. Nothing if
// some of their metadata is lost, or the catalog deletes files itself. Any other metadata that
// cannot be read is a failure.
std::optional<StoredFiles> FilesOnlyOf(const std::set<int64_t>& snapshots, const Table& table,
                                       Sweep& sweep);

struct ExpiryResult {
  Table table;
  // Nothing if no file may be deleted, as for FilesOnlyOf, or as the table is registered twice.
  std::optional<StoredFiles> deleted;
};

// For an expiry that comes every few minutes, beside a steady writer.
struct Routine {
  std::function<void()> on_conflict;
  std::function<void()> on_commit;
};

// Takes expired snapshots out of the table, and then deletes their files.
ExpiryResult ExpireSnapshots(Catalog& catalog, const Table& table, const Retention& retention,
                             const std::optional<Routine>& routine = std::nullopt);

}  // namespace calve::maintain
