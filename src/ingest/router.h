#pragma once

#include <mutex>
#include <set>

#include "ingest/config.h"
#include "ingest/spool/records.h"

namespace calve::ingest {

// Checks a route's messages, and finds the tables for their rows. Threads may share it.
class Router {
 public:
  Router(const RouteConfig& route, const std::string& directory);

  // Splits a message, whose `json` is the payload, into a fragment for each table; none if it has
  // no rows. Fails as kInvalid if it is not JSON, names no table, or exceeds max_tables.
  Fragments Split(Fragment message);
  TableName TableOf(const std::string& fragment_table) const;

 private:
  std::string NameFor(const std::string& topic, const Strings& values) const;
  Fragments SplitByFields(Fragment message) const;
  void RegisterTables(const Fragments& fragments);

  const RouteConfig& route_;
  Strings fields_;
  const std::string path_;
  std::mutex mutex_;
  std::set<std::string> tables_;
};

// Returns the fragments' rows, with the columns that the route adds. The fragments must outlive it.
input::JsonInput InputOf(std::span<const Fragment* const> fragments, const RouteConfig& route);

}  // namespace calve::ingest
