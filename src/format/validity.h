#pragma once

#include "format/commit.h"

// The spec's rules for what may be written. Reading is more lenient.
namespace calve::inline format {

constexpr size_t kMostFields = 100'000;

// Fails, as kInvalid, unless other engines can load a table with this current schema, partitioning
// and sort order.
void CheckDefinition(const TableMetadata& table);

// Fails unless other engines can load what a client's update has added to `table`. It may also
// throw one of Json's exceptions.
void CheckUpdate(const Update& update, const TableMetadata& table);

// Does both for a client's whole commit, which has made `table` what it is.
void CheckCommit(const Commit& commit, const TableMetadata& table, bool creates);

}  // namespace calve::inline format
