#pragma once

#include "sql/engine.h"
#include "table/write/write.h"

// CREATE and DROP of the catalog's tables, views and namespaces, and ALTER TABLE where it changes
// no column. calve parses these itself, as DuckDB's grammar has no descending sort order and no
// PURGE, and gives no query's text.
namespace calve::sql {

struct DefinitionContext {
  Engine& engine;
  CatalogTransaction& transaction;
  std::function<std::shared_ptr<Catalog>()> catalog;
  // Adds the write of a query's rows to the transaction. `names` rename its first columns.
  std::function<TypedRows(const catalog::TableAddress&, const std::string& query,
                          const Strings& names, const table::WriteOptions&)>
      write;
};

// Returns nullopt for any other statement, and for one on an object of DuckDB's own.
std::optional<TypedRows> RunDefinition(const std::string& statement,
                                       const DefinitionContext& context);

}  // namespace calve::sql
