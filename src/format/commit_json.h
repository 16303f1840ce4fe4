#pragma once

#include "base/json_fwd.h"
#include "format/commit.h"

// The REST protocol's JSON for commits: an object with "requirements" and "updates".
namespace calve::inline format {

// `last_column_id` is the table's before the commit.
Json ToJson(const Commit& commit, int last_column_id);
Commit CommitFromJson(const Json& json);

}  // namespace calve::inline format
