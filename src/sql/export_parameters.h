#pragma once

#include <functional>
#include <memory>

#include "catalog/open.h"
#include "table/write/write.h"

// Interprets the parameters of EXPORT TO PARQUET, which are keyed by their documented spelling.
namespace calve::sql {

Strings ExportParameterNames();

// Fails if a value is invalid, or if two parameters do not go together.
table::WriteOptions WriteOptionsOf(const Properties& parameters);

// Returns the table to write. `open_catalog` opens the catalog that the user chose with --catalog.
catalog::TableAddress TargetOf(const Properties& parameters, const catalog::CatalogChoice& choice,
                               const std::function<std::shared_ptr<Catalog>()>& open_catalog);

}  // namespace calve::sql
