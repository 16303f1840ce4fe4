#pragma once

#include "columns/typed_rows.h"
#include "table/read/scan.h"

// What there is to see of catalogs and tables, as rows.
namespace calve::inspect {

// Every table within a namespace at any depth, and every namespace there that has none.
columns::TypedRows ListCatalog(Catalog& catalog, const Namespace& root);
// `advice` says what the table needs, if anything.
columns::TypedRows DescribeTable(const Table& table, const std::string& advice);
columns::TypedRows ListSnapshots(const Table& table);
// The data files that a scan would read, and the delete files that apply to them.
columns::TypedRows ListFiles(const table::Scan& scan);

}  // namespace calve::inspect
