#pragma once

#include <string>
#include <string_view>

#include "base/json_fwd.h"
#include "format/metadata.h"

namespace calve {

// Reads a metadata file of any format version, gzipped or not.
TableMetadata ParseMetadata(std::string bytes);
std::string SerializeMetadata(const TableMetadata& metadata);

// Completes a new snapshot, whose `source` is still empty.
SnapshotPtr SealSnapshot(Snapshot snapshot, const Properties& summary);

Json ToJson(const SnapshotRef& ref);

}  // namespace calve
