#pragma once

#include <optional>
#include <string>
#include <vector>

#include "format/commit.h"

// The commits that move a table's branches and tags.
namespace calve {

// Makes or moves it, but does not turn a branch into a tag or the reverse.
Commit SetRef(const TableMetadata& table, const std::string& name, const SnapshotRef& ref);
// With `is_branch`, it must be of that kind.
Commit RemoveRef(const TableMetadata& table, const std::string& name,
                 std::optional<bool> is_branch);

// Makes any kept snapshot the current one.
Commit SetCurrent(const TableMetadata& table, int64_t snapshot_id);
// The same, for one of the current snapshot's ancestors.
Commit RollBack(const TableMetadata& table, int64_t snapshot_id);
// The newest such ancestor that was made until then.
int64_t AncestorAt(const TableMetadata& table, int64_t timestamp_ms);

}  // namespace calve
