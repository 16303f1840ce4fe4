#pragma once

#include "data/typed_rows.h"
#include "table/scan.h"

// What there is to see of catalogs and tables, as rows.
namespace calve {

// The primitive columns of a report.
Fields ColumnsOf(std::initializer_list<std::pair<const char*, TypeId>> columns);

// Every table within a namespace at any depth, and every namespace there that has none.
TypedRows ListCatalog(Catalog& catalog, const Namespace& root);
// `advice` says what the table needs, if anything.
TypedRows DescribeTable(const Table& table, const std::string& advice);
TypedRows ListSnapshots(const Table& table);
// The data files that a scan would read, and the delete files that apply to them.
TypedRows ListFiles(const Scan& scan);

}  // namespace calve
