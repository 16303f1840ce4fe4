#pragma once

#include "input/json/append.h"

// By default a route expires only its own snapshots, and only in tables that a route has created.
namespace calve::ingest {

// Returns the properties that mark the tables and snapshots that a route creates.
input::Provenance ProvenanceOf(const std::string& route);

// Returns the snapshots to expire, or none if they are too few to justify reading all manifests.
// The table must own its files.
std::set<int64_t> OwnSnapshotsDue(const Table& table, const std::string& route);

}  // namespace calve::ingest
