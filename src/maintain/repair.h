#pragma once

#include "catalog/catalog.h"
#include "columns/typed_rows.h"

namespace calve::maintain {

// Reads all of a table's metadata and current files, and reports each damage, and what it
// takes to go on without the damaged file. With `applies`, it does that, and otherwise damage is a
// failure. No file is deleted.
void Repair(Catalog& catalog, const TableName& name, bool applies,
            const std::function<void(const columns::TypedRows&)>& report);

}  // namespace calve::maintain
