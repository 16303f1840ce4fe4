#pragma once

#include <optional>
#include <string>

#include "format/commit.h"

// A table's branches and tags, and the commits that move them.
namespace calve::table {

// Why the table may lack a snapshot that it once had, for a message.
const char* WhyMissing(const TableMetadata& table);
// Fails if the table lacks it.
const Snapshot* SnapshotById(const TableMetadata& table, int64_t id);
// The snapshot that a write to this branch follows, or nullptr. A new branch starts from main.
const Snapshot* HeadOf(const TableMetadata& table, std::string_view branch);
// The ref of this name, or a new branch, at that snapshot.
SnapshotRef MovedRef(const TableMetadata& table, const std::string& name, int64_t snapshot_id);

// Makes or moves it, but does not turn a branch into a tag or the reverse.
Commit SetRef(const TableMetadata& table, const std::string& name, const SnapshotRef& ref);
// With `is_branch`, it must be of that kind.
Commit RemoveRef(const TableMetadata& table, const std::string& name,
                 std::optional<bool> is_branch);

}  // namespace calve::table
