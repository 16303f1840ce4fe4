#pragma once

#include <optional>
#include <string_view>

#include "format/commit.h"

// A write is found again by its snapshot. Where a catalog hides snapshots, or has no room for them,
// the table's property "calve.recent-writes" stands in for them. It is set in the same commit, and
// lists "SNAPSHOT-ID:SEQUENCE-NUMBER:DIGEST-OF-KEY,…", oldest first.
namespace calve::catalog {

constexpr std::string_view kRecentWritesProperty = "calve.recent-writes";

// Whether the table has had earlier snapshots, and shows none although no expiry took them.
bool HidesHistory(const TableMetadata& table);

// The snapshot of the write with this key. If it is hidden, only its id and number are known.
std::optional<Snapshot> FindWrite(const TableMetadata& table, std::string_view write_key);
bool HasCommitted(const TableMetadata& table, int64_t snapshot_id);

// These add the property to a commit. `base` is nullptr for a new table.
// It lists every snapshot of the table and the commit.
void RecordAllWrites(const TableMetadata* base, Commit& commit);
// It lists the snapshots with write keys that the commit removes.
void RecordRemovedWrites(const TableMetadata& base, Commit& commit);
// It lists all snapshots with write keys.
void RecordKeyedWrites(const TableMetadata& table, Commit& commit);

}  // namespace calve::catalog
