#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "base/json_fwd.h"

// The metadata of Iceberg's views. It stays JSON, as calve reads little of it and must keep all.
namespace calve::inline format {

// The metadata after the REST protocol's `updates`. `view` is null for a new one.
Json UpdateView(Json view, const Json& updates, int64_t now_ms);

// The updates that make the schema and the version of the protocol's request to create a view the
// current ones, and those that create the view.
Json UpdatesForVersion(const Json& request);
Json UpdatesForNewView(const std::string& uuid, const std::string& location, const Json& request);

std::pair<const Json&, const Json&> CurrentVersionAndSchema(const Json& view);

// Fails unless engines can load `view` as view metadata.
void CheckView(const Json& view);

}  // namespace calve::inline format
