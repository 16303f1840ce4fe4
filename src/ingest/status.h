#pragma once

#include "columns/typed_rows.h"
#include "ingest/config.h"

namespace calve::ingest {

// A row for each route, from the running service or else from its spool. After the report, it fails
// unless the service runs and is healthy.
void ReportStatus(const IngestConfig& config,
                  const std::function<void(const columns::TypedRows&)>& report);

}  // namespace calve::ingest
