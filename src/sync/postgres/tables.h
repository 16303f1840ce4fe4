#pragma once

#include "input/database/driver.h"
#include "sync/source.h"

// The SQL with which a PostgreSQL schema is read, through any driver.
namespace calve::sync::postgres {

// Runs a statement, and returns the first column of its rows as text.
using Ask = std::function<Strings(const std::string& statement)>;

constexpr const char* kBegin = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";

// A schema, as the connection behind an Ask has it.
struct SourceSchema {
  // An empty name means the connection's default, so make this before SettingsQuery has run.
  SourceSchema(const Ask& ask, const std::string& wanted, const std::string& address = "");

  // A table's stamp covers its place in the `publication`, if one is named. With `ids`, it returns
  // only those.
  std::vector<SourceTable> Tables(const Ask& ask, const std::string& publication = "",
                                  const std::vector<uint32_t>& ids = {}) const;
  // Locks the table against changes to its definition, and returns the query of the selection,
  // whose columns are `fetched`. Throws StaleSnapshot if the table was altered or replaced.
  std::string Select(const Ask& ask, const SourceTable& table, const Selection& selection,
                     const input::SourceColumns& fetched) const;

  std::string name;
  std::string origin;
  Strings server;
};

}  // namespace calve::sync::postgres
