#pragma once

#include <memory>
#include <string>

#include "catalog/catalog.h"
#include "format/manifest.h"

namespace calve {

// What one write does to a table.
struct Change {
  // Creates the table, or changes its schema or layout. It may be empty.
  Commit definition;
  // The table as the definition leaves it.
  Table staged;
  // Already written. Attempts that share this list share its manifests too.
  std::shared_ptr<const DataFiles> added;
  bool replaces_all = false;
};

}  // namespace calve
