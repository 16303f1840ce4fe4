#pragma once

#include "columns/typed_rows.h"
#include "table/read/scan.h"

// What has changed between two snapshots, as rows. Any two will do: neither need descend from the
// other.
namespace calve::table {

// Chooses a snapshot by what a person types: its id, a tag or branch, or a time.
ScanOptions ParseSnapshotChoice(const TableMetadata& table, const std::string& text);

// Gives the rows in the current schema, after a column _change_type. Taking its DELETE and
// UPDATE_BEFORE rows from the first snapshot, and adding its INSERT and UPDATE_AFTER rows, gives
// the second. Of the options, only their choice of a snapshot counts.
TypedRows ReadChanges(const Table& table, const ScanOptions& since, const ScanOptions& until);

}  // namespace calve::table
