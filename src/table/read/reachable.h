#pragma once

#include <functional>

#include "catalog/catalog.h"

// The files that a table's metadata leads to.
namespace calve::table {

// Returns a table's location, and any directories that its properties name for data or metadata.
Strings DirectoriesOf(const std::string& location, const Properties& properties);

Strings StatisticsFilesOf(const TableMetadata& table);

// Fails if the manifest list at the head of any branch may be truncated.
void CheckHeads(const Table& table);

// Calls `take` with the manifest lists, manifests, and live data and delete files of these
// snapshots, some of them more than once, and with the table's statistics files. A size that is not
// known is 0. Without `on_unreadable`, damage is a failure.
void ForEachFileOf(const Table& table, const std::vector<SnapshotPtr>& snapshots,
                   const std::function<void(const std::string& location, int64_t bytes)>& take,
                   const std::function<void(const Error&)>& on_unreadable = nullptr);

}  // namespace calve::table
