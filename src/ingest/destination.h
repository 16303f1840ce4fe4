#pragma once

#include "ingest/dead_letters.h"
#include "ingest/router.h"
#include "ingest/spool_directory.h"

namespace calve::ingest {

// Where a route's messages can end: its tables and its dead letters. Threads may share it.
class Destination {
 public:
  Destination(const RouteConfig& route, const SpoolDirectory& spool);

  // Opened when first needed, as it may be out of reach.
  std::shared_ptr<Catalog> catalog();
  // Appends the rows, unless the table holds those of that key.
  AppendResult Append(const TableName& table, const std::vector<const Piece*>& pieces, BatchId key);
  // Those of the pieces that the table would refuse for their own rows, each with its reason.
  std::map<const Piece*, std::string> FindCulprits(const TableName& table,
                                                   const std::vector<const Piece*>& pieces);
  // What a replay of that key would answer, as far as the table can tell now.
  AppendResult Recall(const TableName& table, BatchId key);

  const RouteConfig& route;
  Runtime& runtime;
  Router router;
  DeadLetters letters;

 private:
  std::string WriteKeyOf(BatchId key) const;
  std::optional<Table> Find(const TableName& table);

  const std::string ledger_property_;
  std::mutex mutex_;
  std::shared_ptr<Catalog> catalog_;
};

}  // namespace calve::ingest
