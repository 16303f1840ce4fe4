#pragma once

#include <optional>
#include <string>

#include "format/commit.h"

// A table's branches and tags, and the commits that move them.
namespace calve::table {

// Explains, for an error message, why the table may lack a snapshot that it once had.
const char* WhyMissing(const TableMetadata& table);
// Never returns nullptr: it fails if the table has no such snapshot.
const Snapshot* SnapshotById(const TableMetadata& table, int64_t id);
// Returns the parent for the branch's next snapshot, or nullptr. A new branch starts from main.
const Snapshot* HeadOf(const TableMetadata& table, std::string_view branch);
// Returns a copy of the named ref, or a new branch if there is none, that points at the snapshot.
SnapshotRef MovedRef(const TableMetadata& table, const std::string& name, int64_t snapshot_id);

// Creates or moves a ref. It refuses to turn a branch into a tag, or a tag into a branch.
Commit SetRef(const TableMetadata& table, const std::string& name, const SnapshotRef& ref);
// Removes a ref. If `is_branch` is set, the ref must be of that kind.
Commit RemoveRef(const TableMetadata& table, const std::string& name,
                 std::optional<bool> is_branch);

// Returns summary entries with the schema, spec and sort order ids before and after a snapshot, or
// none if they are the same. SetCurrent reads them to undo or redo the change of definition.
Properties SummarizeDefinitionChange(const TableMetadata& before, const TableMetadata& after);

// Makes any unexpired snapshot the current one. If an overwrite or a retyping lies between the old
// and the new current snapshot, the schema, partition spec and sort order are restored too.
Commit SetCurrent(const TableMetadata& table, int64_t snapshot_id);
// Does what SetCurrent does, but only for an ancestor of the current snapshot.
Commit RollBack(const TableMetadata& table, int64_t snapshot_id);
// Returns the id of the newest snapshot in main's ancestry that was made at or before this time.
int64_t AncestorAt(const TableMetadata& table, int64_t timestamp_ms);

// Fails if moving main to the snapshot may drop commits. `remedy` tells the user how to force it.
void CheckFastForward(const TableMetadata& table, int64_t snapshot_id, std::string_view remedy);

}  // namespace calve::table
