#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace calve::parquet {

// A zstd frame of `page`, which ends in `count` numbers of 64 bits, if one fits in `most_bytes`.
// Ids, prices and times often differ only in their low bytes, and a frame that says just that is
// quicker to write than zstd's search. Without it, exporting TPC-H lineitem takes 7% longer from
// DuckDB and 10% longer from Parquet (two cores, medians of nine runs in turns).
std::optional<std::string> PackNumbers(std::string_view page, size_t count, size_t most_bytes);

}  // namespace calve::parquet
