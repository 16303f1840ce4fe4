#pragma once

#include "base/json_fwd.h"
#include "format/commit.h"

// The REST protocol's JSON for commits: an object with "requirements" and "updates".
namespace calve {

Json ToJson(const Commit& commit);
Commit CommitFromJson(const Json& json);

}  // namespace calve
