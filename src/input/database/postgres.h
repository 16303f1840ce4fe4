#pragma once

#include "db/postgres.h"
#include "input/database/driver.h"

// The parts of the PostgreSQL driver that serve those who plan their own queries.
namespace calve::input {

template <class T>
[[gnu::always_inline]] inline T ReadBigEndian(ByteReader& in) {
  return SwapBytes(in.Fixed<T>());
}

// Returns how a built-in type is fetched in the binary format, if calve has a decoder for it.
std::optional<SourceColumn> BuiltInColumn(Oid type, int modifier);

// Runs a query through a binary COPY. With `read_only`, it gets a transaction of its own.
DriverRows CopyRows(db::Postgres& server, const std::string& query, const SourceColumns& columns,
                    bool read_only);

}  // namespace calve::input
