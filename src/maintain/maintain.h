#pragma once

#include "columns/typed_rows.h"
#include "maintain/expiry.h"

namespace calve::maintain {

struct MaintainOptions {
  Retention retention;
  std::optional<int64_t> orphan_age_ms;
  bool dry_run = false;
};

// Compacts, expires and removes orphans. It answers with the files and bytes before and after, or
// in a dry run with each thing that would go.
columns::TypedRows Maintain(Catalog& catalog, const TableName& name,
                            const MaintainOptions& options);

// The same for each table within a namespace, or with none in the catalog. A table that fails is
// warned of and passed over, and fails the whole only after the report.
void MaintainAll(Catalog& catalog, const Namespace& root, const MaintainOptions& options,
                 const std::function<void(const columns::TypedRows&)>& report);

// Why the table needs it; empty if it does not.
std::string MaintenanceAdvice(const Table& table);

// "90s", "15m", "12h" or "5d", in milliseconds. `what` names it in an error.
int64_t ParseAge(std::string_view text, std::string_view what);

}  // namespace calve::maintain
