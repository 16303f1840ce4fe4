#pragma once

#include <functional>
#include <memory>

#include "catalog/open.h"
#include "table/write/write.h"

// What the parameters of EXPORT TO PARQUET mean. They come under their documented names.
namespace calve::sql {

Strings ExportParameterNames();

// How to write. Fails for a value that cannot be meant.
table::WriteOptions WriteOptionsOf(const Properties& parameters);

// Where to write. `chosen` opens the catalog of --catalog.
catalog::TableAddress TargetOf(const Properties& parameters, const catalog::CatalogChoice& choice,
                               const std::function<std::shared_ptr<Catalog>()>& chosen);

}  // namespace calve::sql
