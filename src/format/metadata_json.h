#pragma once

#include <string>
#include <string_view>

#include "base/json_fwd.h"
#include "format/metadata.h"

namespace calve::inline format {

// Reads a metadata file of any format version, gzipped or not.
TableMetadata ParseMetadata(std::string bytes);
std::string SerializeMetadata(const TableMetadata& metadata);

// Completes a new snapshot, whose `source` is still empty.
SnapshotPtr SealSnapshot(Snapshot snapshot, const Properties& summary);

SnapshotPtr ParseSnapshot(std::string text);
SnapshotRef RefFromJson(const Json& json);
Json ToJson(const SnapshotRef& ref);

// A JSON object without its member "metadata", whose text is put into `metadata`.
Json SplitOffMetadata(std::string text, std::string& metadata);

}  // namespace calve::inline format
