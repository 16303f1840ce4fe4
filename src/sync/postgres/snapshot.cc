#include "sync/postgres/snapshot.h"

#include <algorithm>

#include "input/database/postgres.h"
#include "sync/postgres/forms.h"

namespace calve::sync::postgres {
namespace {

void Begin(db::Postgres& server, const std::string& snapshot) {
  const std::string adopt =
      snapshot.empty() ? "" : Format("SET TRANSACTION SNAPSHOT {};", Quote(snapshot, '\''));
  server.RunScript(Format("{}; {} {}", kBegin, adopt, SettingsQuery(true)));
}

}  // namespace

Ask AskOn(db::Postgres& server) {
  return [&server](const std::string& statement) {
    const db::Postgres::Result result = server.RunScript(statement);
    Strings texts;
    for (int row = 0; row < PQntuples(result.get()); ++row)
      texts.emplace_back(PQgetvalue(result.get(), row, 0));
    return texts;
  };
}

std::unique_ptr<db::Postgres> Connect(const SyncOptions& options, bool replicates) {
  return std::make_unique<db::Postgres>(options.source,
                                        db::ConnectTimeout(options.catalog.properties), replicates);
}

Snapshot::Snapshot(const SyncOptions& options, const std::string& exported, std::string publication)
    : options_(options),
      publication_(std::move(publication)),
      holder_(Connect(options)),
      schema_(AskOn(*holder_), options.schema, holder_->name()) {
  Begin(*holder_, exported);
  id_ = AskOn(*holder_)("SELECT pg_export_snapshot()").at(0);
}

std::vector<SourceTable> Snapshot::Tables() {
  return schema_.Tables(AskOn(*holder_), publication_);
}

// More would burden the source, and gain little: each table is also encoded on all cores.
int Snapshot::readers() const { return std::clamp(Cores(), 2, 4); }

std::shared_ptr<db::Postgres> Snapshot::BeginReading() {
  std::shared_ptr<db::Postgres> server;
  if (const std::scoped_lock lock(mutex_); !idle_.empty()) {
    server = std::move(idle_.back());
    idle_.pop_back();
  }
  if (!server || !server->IsAlive()) server = Connect(options_);
  Begin(*server, id_);
  return server;
}

RowStream Snapshot::Read(const SourceTable& table, const Selection& selection) {
  constexpr int64_t kReadAheadBytes = 16 * kMiB;
  input::SourceColumns fetched;
  for (const SourceColumn& column : selection.columns)
    fetched.push_back(CopyColumn(column, selection.forms));
  std::shared_ptr<db::Postgres> server = BeginReading();
  const std::string query = schema_.Select(AskOn(*server), table, selection, fetched);
  RowStream rows = input::CopyRows(*server, query, fetched, false).rows;
  // The end of the transaction frees the table's lock.
  auto next = [this, server = std::move(server), copy = std::move(rows.next)]() mutable {
    std::optional<Batch> batch = copy();
    if (batch || !server) return batch;
    server->RunScript("COMMIT");
    const std::scoped_lock lock(mutex_);
    idle_.push_back(std::exchange(server, nullptr));
    return batch;
  };
  return {rows.schema, columns::ReadAhead(std::move(next), kReadAheadBytes)};
}

bool Snapshot::TakeNextForm(const SourceColumn& column, Forms& forms) const {
  return postgres::TakeNextForm(column, forms);
}

}  // namespace calve::sync::postgres
