#pragma once

#include <duckdb/storage/storage_extension.hpp>

#include "sql/duckdb/state.h"

// The session's catalog as one of DuckDB's databases. A namespace is a schema, and a table's entry
// is made for one statement, from the version that the transaction sees.
namespace calve::sql {

// The schema of SessionState::outsiders.
constexpr const char* kOutsideSchema = "/";

duck::shared_ptr<duck::StorageExtension> CatalogExtension();

// Joins the levels by dots, so that ParseNamespace gives them back.
std::string SchemaNameOf(const Namespace& space);

}  // namespace calve::sql
