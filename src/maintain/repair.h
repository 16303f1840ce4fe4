#pragma once

#include "catalog/catalog.h"
#include "data/typed_rows.h"

namespace calve {

// Reads all of a table's metadata and current files, and answers with each damage, and what it
// takes to go on without the damaged file. With `applies`, it does that. No file is deleted.
TypedRows Repair(Catalog& catalog, const TableName& name, bool applies);

}  // namespace calve
