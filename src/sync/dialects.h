#pragma once

#include "sync/source.h"

namespace calve::sync {

constexpr std::string_view kAlwaysUnfit = "true";

// What differs between the databases that are read by plain queries.
struct Dialect {
  // A query that only this kind of database takes.
  const char* probe = nullptr;
  // Statements that make names and values come out the same anywhere. They may be refused.
  Strings settings;
  // Starts a transaction whose reads are of one moment.
  const char* begin = nullptr;
  const char* default_schema = nullptr;
  // Takes the schema's name. Gives, in the columns' order: the table and its comment; the column,
  // its type, YES if it may be null, and its comment; and its place in the primary key, or 0.
  std::string_view columns;
  bool values_decide_types = false;
  // Returns a condition on {0} that is true of this type's values that Iceberg cannot hold. It may
  // be empty, or kAlwaysUnfit. A column with any such value is cast to `text_type`.
  std::string (*unfit)(const std::string& type, int format_version) = nullptr;
  const char* text_type = "VARCHAR";
};

// The last has no probe, and goes by the SQL standard.
const std::vector<Dialect>& Dialects();

}  // namespace calve::sync
