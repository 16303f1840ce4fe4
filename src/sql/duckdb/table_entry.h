#pragma once

#include <duckdb/catalog/catalog_entry/table_catalog_entry.hpp>

#include "sql/duckdb/state.h"

// The entries by which DuckDB knows a table's columns, and scans it.
namespace calve::sql {

using AtClause = duck::optional_ptr<duck::BoundAtClause>;

// For a table or one of its metadata tables. Without `named.table`, the entry has only a name.
duck::unique_ptr<duck::CatalogEntry> TableEntry(SessionState& state,
                                                duck::SchemaCatalogEntry& schema,
                                                const Named& named, AtClause at);
// For one of SessionState::outsiders.
duck::unique_ptr<duck::CatalogEntry> OutsiderEntry(SessionState& state,
                                                   duck::SchemaCatalogEntry& schema,
                                                   const std::string& name, AtClause at);

// Returns the table behind such an entry. Fails if a statement cannot change that.
const Table& TableToChange(const duck::TableCatalogEntry& entry);

}  // namespace calve::sql
