#pragma once

#include <memory>
#include <string>

#include "catalog/pointer/database.h"

namespace calve::server {

constexpr std::string_view kDefaultState = "sqlite:///calve-state.db";

// The server's database, with its tables made if they are missing. `uri` may also be a file's path.
std::shared_ptr<catalog::Database> OpenState(const std::string& uri, const Properties& properties,
                                             bool may_create = true);

}  // namespace calve::server
