#pragma once

#include <mutex>
#include <set>

#include "ingest/payload/payload.h"

namespace calve::ingest {

// Decodes and checks a route's messages, and finds the tables for their rows. Threads may share it.
class Router {
 public:
  Router(const RouteConfig& route, const std::string& directory, Payload& payload);

  // Splits a message, whose `json` is the payload, into a fragment for each table; none if it has
  // no rows. Fails as kInvalid if it cannot be decoded, names no table, or exceeds max_tables.
  Fragments Split(Fragment message);
  // For a sender that cannot be told what is wrong: such a message is returned with its `fault`.
  Fragments SplitOrKeep(Fragment message);
  // The second half of Split, for fragments that are decoded already.
  Fragments Route(Fragments decoded);
  // Does what Split does, in place, if the message is JSON rows for one table as it stands. Returns
  // false for any other, which spares most messages a copy.
  bool RouteInPlace(Fragment& message);

  TableName TableOf(const std::string& fragment_table) const;
  // The table that says how far a template's tables have all come in Kafka's topics.
  std::string OffsetsTable() const;

 private:
  Fragments Decode(const Fragment& message);
  void RouteWhole(Fragment& rows);
  std::string NameFor(const Fragment& message, const Strings& values) const;
  Fragments SplitByFields(Fragment message) const;
  void RegisterTables(std::span<const Fragment> fragments);

  const RouteConfig& route_;
  Payload& payload_;
  Strings fields_;
  const std::string path_;
  std::mutex mutex_;
  std::set<std::string> tables_;
};

}  // namespace calve::ingest
