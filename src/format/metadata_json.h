#pragma once

#include <string>

#include "base/json_fwd.h"
#include "format/metadata.h"

namespace calve::inline format {

// Reads a metadata file of any format version, gzipped or not.
TableMetadata ParseMetadata(std::string bytes);
std::string SerializeMetadata(const TableMetadata& metadata);

// Completes a new snapshot by writing its JSON, with `summary`, into its empty `source`.
SnapshotPtr FinishSnapshot(Snapshot snapshot, const Properties& summary);

SnapshotPtr ParseSnapshot(std::string text);
SnapshotRef RefFromJson(const Json& json);
Json ToJson(const SnapshotRef& ref);

// Parses a JSON object except for its member "metadata", whose raw text goes into `metadata`.
Json SplitOffMetadata(std::string text, std::string& metadata);

}  // namespace calve::inline format
