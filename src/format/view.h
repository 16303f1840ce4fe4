#pragma once

#include <cstdint>

#include "base/json_fwd.h"

// Iceberg's views. calve keeps them for other engines and does not run them, so they stay JSON.
namespace calve::inline format {

// The metadata after the REST protocol's `updates`. `view` is null for a new one.
Json UpdateView(Json view, const Json& updates, int64_t now_ms);

// Fails unless engines can load `view` as view metadata.
void CheckView(const Json& view);

}  // namespace calve::inline format
