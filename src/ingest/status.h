#pragma once

#include "columns/typed_rows.h"
#include "ingest/config.h"

namespace calve::ingest {

// Reports a row for each route, from the running service or else from its spool. It then fails
// unless the service is running and healthy.
void ReportStatus(const IngestConfig& config, const TakeRows& report);

}  // namespace calve::ingest
