#pragma once

#include "ingest/config.h"

namespace calve::ingest {

// Runs the routes until this thread is interrupted, and then delivers what they hold, if it can.
void Serve(const IngestConfig& config, const std::function<void(const std::string&)>& log);

}  // namespace calve::ingest
