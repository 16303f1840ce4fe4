#pragma once

#include "data/typed_rows.h"
#include "table/scan.h"

// What there is to see of catalogs and tables, as rows.
namespace calve {

// Every table within a namespace at any depth, and every namespace there that has none.
TypedRows ListCatalog(Catalog& catalog, const Namespace& root);
TypedRows DescribeTable(const Table& table);
TypedRows ListSnapshots(const Table& table);
// The data files that a scan would read, and the delete files that apply to them.
TypedRows ListFiles(const Scan& scan);

}  // namespace calve
