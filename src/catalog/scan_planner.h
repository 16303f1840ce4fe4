#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "expr/expression.h"
#include "format/manifest/manifest.h"
#include "format/metadata.h"

namespace calve::catalog {

// A data file that a catalog has chosen for a scan.
struct PlannedFile {
  DataFile file;
  std::vector<std::shared_ptr<const DataFile>> deletes;
  // The catalog's filter for the file's rows, which may exclude more rows than the scan's filter.
  Expr residual;
};

// Plans scans for a catalog that shows files, and perhaps no manifests. Threads may share one.
class ScanPlanner {
 public:
  // Gives the next file, or nothing after the last.
  using Files = std::function<std::optional<PlannedFile>()>;

  virtual ~ScanPlanner() = default;

  // The planned files may also contain rows that do not match `filter`.
  virtual Files Plan(std::shared_ptr<const TableMetadata> table, const Snapshot& snapshot,
                     const Expr& filter) = 0;
};

}  // namespace calve::catalog
