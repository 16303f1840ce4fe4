#pragma once

#include <optional>
#include <string_view>

#include "db/postgres.h"
#include "input/database/driver.h"

// PostgreSQL's types, and their binary format.
namespace calve::input {

// For a column of a statement that was described. What Iceberg has no type for is sent as text, but
// an export refuses an interval or a time with a zone, which are no kind of text.
SourceColumn PlanPostgresColumn(db::Postgres& server, const PGresult& shape, int index,
                                bool is_export);

// Takes a length, which is negative for null, and that many bytes.
inline std::optional<std::string_view> TakePostgresValue(ByteReader& in) {
  const auto size = SwapBytes(in.Fixed<int32_t>());
  return size < 0 ? std::nullopt : std::optional(in.Take(size));
}

}  // namespace calve::input
