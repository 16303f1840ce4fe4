#pragma once

#include "catalog/catalog.h"
#include "columns/typed_rows.h"

namespace calve::maintain {

// Reads all of a table's metadata and current files, and reports each damaged file with a remedy.
// With `applies` it commits the remedies; without, any damage is an error. It deletes no file.
void Repair(Catalog& catalog, const TableName& name, bool applies, const TakeRows& report);

}  // namespace calve::maintain
