#pragma once

#include <string_view>

#include "format/schema/schema.h"

namespace calve::input {

// Parses "ts timestamptz not null, tags list<string>", with Iceberg's type names or SQL's.
Fields ParseColumnList(std::string_view text);

}  // namespace calve::input
