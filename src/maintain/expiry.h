#pragma once

#include "maintain/cleanup.h"

namespace calve::maintain {

// Unset fields come from the table's history.expire.* properties. A branch's settings beat both.
struct Retention {
  std::optional<int64_t> keep_snapshots;
  std::optional<int64_t> older_than_ms;
  // A snapshot that stays whatever its age.
  std::optional<int64_t> pinned_snapshot_id;
  // If set, only these snapshots expire, and the other fields are ignored.
  std::optional<std::set<int64_t>> snapshot_ids;
};

// Returns the oldest snapshots, which do not fit in half of the catalog's limit on metadata size.
// They expire as if they were old, because otherwise the catalog would soon refuse every commit.
std::set<int64_t> SnapshotsOverSizeLimit(const Table& table);

// The refs and snapshots that have outlived their retention.
struct Expired {
  Expired(const Table& owner, const Retention& retention, int64_t now_ms);

  Strings refs;
  std::set<int64_t> snapshots;
};

// Returns the files that only these snapshots reach and that `cleanup` does not keep. Returns
// nullopt if some of their own metadata is lost, or if the catalog manages the files. Fails if any
// other metadata is unreadable.
std::optional<StoredFiles> FilesOnlyOf(const std::set<int64_t>& snapshots, const Table& table,
                                       FileCleanup& cleanup);

struct ExpiryResult {
  Table table;
  // nullopt if no file may be deleted: see FilesOnlyOf and IsRegisteredTwice.
  std::optional<StoredFiles> deleted;
};

// Marks an expiry that runs every few minutes beside a steady writer, which the callbacks can pause
// and resume. It may use cached lookups to find other registrations.
struct BackgroundExpiry {
  std::function<void()> on_conflict;
  std::function<void()> on_commit;
};

// Takes expired snapshots out of the table, and then deletes their files.
ExpiryResult ExpireSnapshots(Catalog& catalog, const Table& table, const Retention& retention,
                             const std::optional<BackgroundExpiry>& background = std::nullopt);

}  // namespace calve::maintain
