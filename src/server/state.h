#pragma once

#include "catalog/pointer/database.h"

namespace calve::server {

constexpr std::string_view kDefaultState = "sqlite:///calve-state.db";

// Opens the server's database, and creates any missing tables. `uri` may be a file's path.
std::shared_ptr<catalog::Database> OpenState(const std::string& uri, const Properties& properties,
                                             bool may_create = true);

}  // namespace calve::server
