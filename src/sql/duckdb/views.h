#pragma once

#include <duckdb/catalog/catalog_entry/schema_catalog_entry.hpp>

#include "sql/duckdb/state.h"

// The catalog's views. A view is someone else's text, so it may read only the catalog's tables and
// views. One in another engine's dialect runs only if it must mean the same in DuckDB's.
namespace calve::sql {

duck::unique_ptr<duck::CatalogEntry> ViewEntry(SessionState& state,
                                               duck::SchemaCatalogEntry& schema,
                                               const Named& named);
// For lists of views and their columns. Without `named.view`, the entry has only a name.
duck::unique_ptr<duck::CatalogEntry> ListedViewEntry(duck::SchemaCatalogEntry& schema,
                                                     const Named& named);

// Returns the view that has this query. It needs Database::InTransaction.
catalog::View DefineView(SessionState& state, const TableName& name, const std::string& query);

}  // namespace calve::sql
