#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "catalog/open.h"
#include "columns/typed_rows.h"

namespace calve::sql {

struct SqlOptions {
  // A DuckDB file, or what OpenSource takes. If empty, an embedded DuckDB in memory.
  std::string source;
  catalog::CatalogChoice catalog;
  // If set, this is the catalog, and the choice only gives properties.
  std::shared_ptr<Catalog> open_catalog;
  // Called as an export goes on, with the rows so far and, if known, the share that is done.
  std::function<void(int64_t rows, std::optional<double> done)> progress;
};

// Runs a script's statements in order, and stops at the first that fails. `take` is given the rows
// of each that has any, and must have read them when it returns.
void RunSql(std::string_view script, const SqlOptions& options,
            const std::function<void(const columns::TypedRows&)>& take);

}  // namespace calve::sql
