#pragma once

#include <mutex>

#include "db/postgres.h"
#include "sync/postgres/tables.h"

namespace calve::sync::postgres {

Ask AskOn(db::Postgres& server);
std::unique_ptr<db::Postgres> Connect(const SyncOptions& options, bool replicates = false);

// A Source that reads through libpq, with several connections that share one snapshot.
class Snapshot : public Source {
 public:
  // Adopts the `exported` snapshot, or takes a new one if that is empty.
  explicit Snapshot(const SyncOptions& options, const std::string& exported = "",
                    std::string publication = "");

  std::string origin() const override { return schema_.origin; }
  std::vector<SourceTable> Tables() override;
  int readers() const override;
  RowStream Read(const SourceTable& table, const Selection& selection) override;
  bool TakeNextForm(const SourceColumn& column, Forms& forms) const override;

 private:
  std::shared_ptr<db::Postgres> TakeConnection();
  // Returns the conditions that split the table's query.
  Strings RangesOf(const SourceTable& table, const Selection& selection);

  const SyncOptions& options_;
  const std::string publication_;
  // Its transaction keeps the snapshot alive.
  std::unique_ptr<db::Postgres> holder_;
  SourceSchema schema_;
  std::string id_;
  std::mutex mutex_;
  std::vector<std::weak_ptr<db::Postgres>> open_;
  std::vector<std::shared_ptr<db::Postgres>> idle_;
};

}  // namespace calve::sync::postgres
