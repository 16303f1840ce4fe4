#pragma once

#include <nlohmann/json_fwd.hpp>

namespace calve {

using Json = nlohmann::json;

}  // namespace calve
