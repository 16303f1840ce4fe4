#pragma once

#include "format/commit.h"

// The commits that move main to another snapshot.
namespace calve::table {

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
