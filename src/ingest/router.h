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

  // `message` has its payload as `json`. Gives nothing if that has no rows, and fails as kInvalid
  // if it is not JSON, names no table, or names one too many.
  Pieces Split(Piece message);
  TableName TableOf(const std::string& piece_table) const;

 private:
  std::string NameFor(const std::string& topic, const Strings& values) const;
  Pieces SplitByFields(Piece message) const;
  void Admit(const Pieces& pieces);

  const RouteConfig& route_;
  Strings fields_;
  const std::string path_;
  std::mutex mutex_;
  std::set<std::string> tables_;
};

// The rows of these pieces, with the columns that the route adds. They must outlive it.
input::JsonInput InputOf(std::span<const Piece* const> pieces, const RouteConfig& route);

}  // namespace calve::ingest
