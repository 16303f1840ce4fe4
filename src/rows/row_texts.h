#pragma once

#include <functional>

#include "base/text.h"

// Looks at JSON rows without a table in mind. What is not valid is a failure, as for an append.
namespace calve {

int64_t CountRows(const std::string& json);

// Calls `take` with each row, compact, and the texts of these fields in it: empty for one that is
// missing, null or nested.
void ForEachRowText(std::string_view json, const Strings& fields,
                    const std::function<void(std::string_view row, const Strings& values)>& take);

}  // namespace calve
