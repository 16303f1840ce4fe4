#pragma once

#include <optional>
#include <string_view>

#include "db/postgres.h"
#include "input/database/driver.h"

// PostgreSQL's types, and their binary format.
namespace calve::input {

// Decides how to fetch a column of a described statement. A type that Iceberg lacks is sent as
// text, but an export refuses `interval` and `timetz`, which are not text by nature.
SourceColumn PlanPostgresColumn(db::Postgres& server, const PGresult& shape, int index,
                                bool is_export);

// Reads a value of the binary format: a length, which is negative for null, and that many bytes.
inline std::optional<std::string_view> TakePostgresValue(ByteReader& in) {
  const auto size = SwapBytes(in.Fixed<int32_t>());
  return size < 0 ? std::nullopt : std::optional(in.Take(size));
}

}  // namespace calve::input
