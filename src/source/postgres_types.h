#pragma once

#include <string>
#include <string_view>

#include "base/postgres.h"
#include "data/column_builder.h"

namespace calve {

// How a column of a PostgreSQL result gets here.
struct PostgresColumn {
  using Decoder = void (*)(std::string_view bytes, const PostgresColumn&, ColumnBuilder&);

  Field field;
  // Adds a value in the binary format to the builder.
  Decoder decode = nullptr;
  Decoder decode_element = nullptr;
  // What to select in its place; see Recast.
  std::string expression = "{}";
  bool is_loose = false;
  // The name of a type that Iceberg has no counterpart of, although it is no kind of text.
  std::string alien_type;
};

PostgresColumn PlanColumn(Postgres& server, const std::string& name, Oid type, int modifier);

// Decodes a length, which is negative for null, and that many bytes.
void DecodeValue(ByteReader& in, PostgresColumn::Decoder decode, const PostgresColumn& column,
                 ColumnBuilder& out);

}  // namespace calve
