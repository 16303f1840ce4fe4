#pragma once

#include <nlohmann/json_fwd.hpp>

namespace calve::inline base {

using Json = nlohmann::json;

}  // namespace calve::inline base
