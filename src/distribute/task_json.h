#pragma once

#include <string>

#include "base/json_fwd.h"
#include "table/read/plan.h"

// Data files and scan tasks as JSON, for Python and for workers.
namespace calve::distribute {

Json FileToJson(const DataFile& file, const TableMetadata& table);
// Members that are null or empty may be left out.
DataFile FileFromJson(const Json& json);

std::string SerializeTask(const table::ScanTask& task, const TableMetadata& table);

}  // namespace calve::distribute
