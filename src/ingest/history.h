#pragma once

#include "input/json/append.h"

// The history that a route expires unasked: its own, in tables that a route has created.
namespace calve::ingest {

input::Provenance ProvenanceOf(const std::string& route);

// The snapshots to expire now. None until there are enough to be worth reading all manifests for.
std::set<int64_t> OwnSnapshotsDue(const Table& table, const std::string& route);

}  // namespace calve::ingest
