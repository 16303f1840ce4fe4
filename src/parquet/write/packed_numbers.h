#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace calve::parquet {

// A zstd frame of `page`, which ends in `count` numbers of 64 bits, if one fits in `most_bytes`.
// Ids, prices and times often differ only in their low bytes. Saying just that is much quicker than
// letting zstd find it out.
std::optional<std::string> PackNumbers(std::string_view page, size_t count, size_t most_bytes);

}  // namespace calve::parquet
