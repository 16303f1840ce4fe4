#pragma once

#include "sql/duckdb/parse_tree.h"
#include "sql/duckdb/state.h"

// Name resolution. DuckDB has the catalog as a database of its own, so "shop.orders" must become
// "iceberg.shop.orders" before DuckDB binds it. A name that DuckDB has elsewhere stays DuckDB's.
// These functions need Database::InTransaction.
namespace calve::sql {

// Resolves the statement's tables, and the namespace of USE and SHOW TABLES. Returns the first
// table that neither DuckDB nor the catalog has.
std::optional<TableName> ResolveNames(SessionState& state, duck::SQLStatement& statement);
// Resolves the tables of a view's query, which are all the catalog's, or fails.
void ResolveInCatalog(SessionState& state, const TreeParts& query,
                      const Namespace& default_namespace);

// These two tell what a name in CREATE or DROP stands for. They return nullopt for DuckDB's own.
std::optional<TableName> TableNameOf(duck::ClientContext& context, Strings path);
std::optional<Namespace> NamespaceOf(duck::ClientContext& context, Strings path, bool is_new);
// The namespace that USE has chosen, if any.
std::optional<Namespace> CurrentNamespace(duck::ClientContext& context);

}  // namespace calve::sql
