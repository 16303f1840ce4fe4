#pragma once

#include "columns/typed_rows.h"
#include "ingest/config.h"

// What an operator does with dead letters, whether or not the service runs. An empty id is all.
namespace calve::ingest {

columns::TypedRows ListLetters(const IngestConfig& config, const std::string& id);
// Each message, with its payload.
columns::TypedRows ShowLetters(const IngestConfig& config, const std::string& id);
// Writes them as the configuration now says. Those that fail stay, and the rest are still tried.
// `report` is called before any failure is thrown.
void ReplayLetters(const IngestConfig& config, const std::string& id,
                   const std::function<void(const columns::TypedRows&)>& report);
void DropLetters(const IngestConfig& config, const std::string& id);

}  // namespace calve::ingest
