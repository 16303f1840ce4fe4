#pragma once

#include "columns/typed_rows.h"
#include "ingest/config/config.h"

// An operator's commands, which also work while the service runs.
namespace calve::ingest {

// Reports a row for each route, from the running service or else from its spool. It then fails
// unless the service is running and healthy.
void ReportStatus(const IngestConfig& config, const TakeRows& report);

// In these four, an empty id selects all dead letters.
TypedRows ListDeadLetters(const IngestConfig& config, const std::string& id);
// Returns a row for each message, with its payload.
TypedRows ShowDeadLetters(const IngestConfig& config, const std::string& id);
// Delivers dead letters under the current configuration. One that fails stays, and the others are
// still tried. `report` is called before any failure is thrown.
void ReplayDeadLetters(const IngestConfig& config, const std::string& id, const TakeRows& report);
void DropDeadLetters(const IngestConfig& config, const std::string& id);

}  // namespace calve::ingest
