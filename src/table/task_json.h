#pragma once

#include <string>
#include <string_view>

#include "table/scan.h"

// Lets another process read the tasks that this one has planned.
namespace calve {

// What all tasks of a scan share. The reader reaches the files with `storage_properties`, and
// looks for them around the metadata file if the table has `moved`.
std::string SerializeScan(const Scan& scan, const Properties& storage_properties, bool moved);
std::string SerializeTask(const ScanTask& task, const TableMetadata& table);

// The rows of these tasks. The scan's limit does not apply.
RowStream ReadSerialized(std::string_view scan, const Strings& tasks,
                         const Environment& environment);

}  // namespace calve
