#pragma once

#include <optional>
#include <string_view>

#include "format/commit.h"

// calve recognizes a committed write by its snapshot. If a catalog hides snapshots or limits the
// metadata's size, the table property "calve.recent-writes" records the writes instead. It is set
// in the same commit, and lists "SNAPSHOT-ID:SEQUENCE-NUMBER:DIGEST-OF-KEY,…", oldest first.
namespace calve::catalog {

constexpr std::string_view kRecentWritesProperty = "calve.recent-writes";

// Whether the table shows only its newest snapshot although the earlier ones did not expire.
bool HidesHistory(const TableMetadata& table);

// Finds the snapshot with this write key. If only the property still lists that snapshot, the
// result has just its id and sequence number.
std::optional<Snapshot> FindWrite(const TableMetadata& table, std::string_view write_key);
bool HasCommitted(const TableMetadata& table, int64_t snapshot_id);

// Makes `commit` record the current snapshot and those it adds. `base` is nullptr for a new table.
void RecordAllWrites(const TableMetadata* base, Commit& commit);
// Makes `commit` record the snapshots with write keys that it removes.
void RecordRemovedWrites(const TableMetadata& base, Commit& commit);
// Makes `commit` record all of the table's snapshots that have write keys.
void RecordKeyedWrites(const TableMetadata& table, Commit& commit);

}  // namespace calve::catalog
