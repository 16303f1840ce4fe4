#pragma once

#include <string>

#include "base/json_fwd.h"
#include "table/read/plan.h"

// What manifests say, as JSON, for Python and for other processes.
namespace calve::distribute {

Json FileToJson(const DataFile& file, const TableMetadata& table);
// Members that are null or empty may be left out.
DataFile FileFromJson(const Json& json);

std::string SerializeTask(const table::ScanTask& task, const TableMetadata& table);
// The manifests of a snapshot, with the bounds of their partitions as text.
std::string SerializeManifests(const Table& table, const Snapshot& snapshot);
// Its live data and delete files, each with the "snapshot-id" that added it.
Strings SerializeEntries(const Table& table, const Snapshot& snapshot);

}  // namespace calve::distribute
