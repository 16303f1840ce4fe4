#pragma once

#include "format/commit.h"

// The commits that move main to another snapshot.
namespace calve::table {

// For the summary of a snapshot that replaces the table's columns, partitioning or order along with
// its files: the ids of all three before and after. Empty if they stay.
Properties RedefinitionOf(const TableMetadata& before, const TableMetadata& after);

// Makes any kept snapshot the current one. If an overwrite or a retyping lies between the two, the
// columns, partitioning and order come back with it.
Commit SetCurrent(const TableMetadata& table, int64_t snapshot_id);
// The same, for one of the current snapshot's ancestors.
Commit RollBack(const TableMetadata& table, int64_t snapshot_id);
// The newest such ancestor that was made until then.
int64_t AncestorAt(const TableMetadata& table, int64_t timestamp_ms);

// Fails unless the snapshot has all of main's commits. `remedy` says how to force it.
void CheckFastForward(const TableMetadata& table, int64_t snapshot_id, std::string_view remedy);

}  // namespace calve::table
