#include "sync/postgres/snapshot.h"

#include <algorithm>

#include "base/failure.h"
#include "base/threads/pipeline.h"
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

// If the server takes no more connections, this waits for one of those that are open.
std::shared_ptr<db::Postgres> Snapshot::TakeConnection() {
  for (std::optional<Error> refusal; true; std::this_thread::sleep_for(kInterruptInterval)) {
    CheckInterrupt();
    const std::scoped_lock lock(mutex_);
    std::erase_if(idle_, [](const auto& server) { return !server->IsAlive(); });
    if (!idle_.empty()) {
      std::shared_ptr<db::Postgres> server = std::move(idle_.back());
      idle_.pop_back();
      return server;
    }
    std::erase_if(open_, [](const auto& server) { return server.expired(); });
    std::shared_ptr<db::Postgres> server;
    if (!refusal) refusal = FailureOf([&] { open_.emplace_back(server = Connect(options_)); });
    if (server) return server;
    if (!refusal->retryable() || open_.empty()) throw Error(*refusal);
  }
}

// A large table is read in ranges of its pages, side by side and handed over in order, since one
// server process sends rows more slowly than calve writes them.
Strings Snapshot::RangesOf(const SourceTable& table, const Selection& selection) {
  constexpr int64_t kRangePages = 4096;
  if (table.is_partitioned || selection.cursor || !selection.wants_rows) return {""};
  const std::scoped_lock lock(mutex_);
  // Older servers and other kinds of storage would scan the whole table for each range.
  const Strings pages =
      AskOn(*holder_)(Format("SELECT relpages FROM pg_class WHERE oid = {}::oid AND relam = 2 AND "
                             "has_table_privilege(oid, 'SELECT') AND "
                             "current_setting('server_version_num')::int >= 140000 AND "
                             "current_setting('enable_tidscan')::bool",
                             table.id));
  const int64_t count =
      pages.empty() ? 0 : ParseNumber<int64_t>(pages[0]).value_or(0) / kRangePages;
  if (count < 2) return {""};
  Strings ranges;
  for (int64_t i = 0; i < count; ++i) {
    ranges.push_back(Format(" WHERE ctid >= '({},0)'", i * kRangePages));
    // The number of pages is an estimate, so the last range has no end.
    if (i + 1 < count) ranges.back() += Format(" AND ctid < '({},0)'", (i + 1) * kRangePages);
  }
  return ranges;
}

RowStream Snapshot::Read(const SourceTable& table, const Selection& selection) {
  input::SourceColumns fetched;
  for (const SourceColumn& column : selection.columns)
    fetched.push_back(CopyColumn(column, selection.forms));
  // The ranges take their locks in order. A later one that held its lock while it waited for its
  // turn could otherwise block an ALTER TABLE, behind which an earlier one waits.
  auto jobs = [=, this, ranges = RangesOf(table, selection),
               next = size_t{0}]() mutable -> Pipeline<Batch>::Job {
    if (next == ranges.size()) return nullptr;
    const std::shared_ptr<db::Postgres> server = TakeConnection();
    Begin(*server, id_);
    const std::string query =
        schema_.Select(AskOn(*server), table, selection, fetched) + ranges[next++];
    return [=, this](const Pipeline<Batch>::Emit& emit) {
      const BatchStream rows = input::CopyRows(*server, query, fetched, false).rows.next;
      while (const std::optional<Batch> batch = rows()) emit(*batch, batch->Bytes());
      server->RunScript("COMMIT");
      const std::scoped_lock lock(mutex_);
      idle_.push_back(server);
    };
  };
  const int threads = std::clamp(Cores() / 2, 2, 4);
  const auto pipeline =
      std::make_shared<Pipeline<Batch>>(std::move(jobs), threads, threads * 24 * kMiB);
  return {input::ReadRows(fetched, nullptr).rows.schema, [pipeline] { return pipeline->Next(); }};
}

bool Snapshot::TakeNextForm(const SourceColumn& column, Forms& forms) const {
  return postgres::TakeNextForm(column, forms);
}

}  // namespace calve::sync::postgres
