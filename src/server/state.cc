#include <fcntl.h>
#include <unistd.h>

#include <future>
#include <mutex>
#include <utility>

#include "base/fail.h"
#include "base/failure.h"
#include "base/file.h"
#include "base/threads/interrupt.h"
#include "server/server.h"

namespace calve::server {
namespace {

constexpr int kStateVersion = 2;

// Shares a SQLite database in WAL mode among threads, with group commit: writes that arrive during
// one sync share the next, and return only once durable. Reads use a second connection, so they
// never wait for a sync.
class SharedSqlite : public catalog::Database {
 public:
  SharedSqlite(std::shared_ptr<catalog::Database> writer, std::shared_ptr<catalog::Database> reader)
      : writer_(std::move(writer)), reader_(std::move(reader)) {}

  Result Run(const std::string& statement, const Strings& parameters) override {
    if (statement.starts_with("SELECT")) return reader_->Run(statement, parameters);
    std::unique_lock lock(joining_);
    const size_t position = waiting_.size();
    // Whichever of the waiting threads asks for the results first writes for all of them.
    if (position == 0) {
      outcome_ = std::async(std::launch::deferred, [this] {
        Outcome outcome;
        outcome.failure = FailureOf([&] { outcome.results = WriteWaiting(); });
        return outcome;
      });
    }
    waiting_.push_back({statement, parameters});
    const auto shared = outcome_;
    lock.unlock();
    const auto& [results, failure] = shared.get();
    if (failure) throw Error(failure->kind(), failure->what());
    return results[position];
  }

  bool RunAllOrNone(const std::vector<Statement>& statements) override {
    const std::scoped_lock lock(writing_);
    return writer_->RunAllOrNone(statements);
  }

  Strings ColumnsOf(const std::string& table) override { return reader_->ColumnsOf(table); }

 private:
  // A failure is kept as a value, so that no two threads handle one exception.
  struct Outcome {
    std::vector<Result> results;
    std::optional<Error> failure;
  };

  // Runs all waiting statements in one transaction, so they fail together.
  std::vector<Result> WriteWaiting() {
    const std::scoped_lock lock(writing_);
    const std::vector<Statement> statements = [&] {
      const std::scoped_lock closing(joining_);
      return std::exchange(waiting_, {});
    }();
    std::vector<Result> results;
    writer_->Run("BEGIN IMMEDIATE", {});
    try {
      for (const auto& [text, parameters] : statements)
        results.push_back(writer_->Run(text, parameters));
      writer_->Run("COMMIT", {});
    } catch (...) {
      TryToCleanUp([&] { writer_->Run("ROLLBACK", {}); });
      throw;
    }
    return results;
  }

  const std::shared_ptr<catalog::Database> writer_;
  const std::shared_ptr<catalog::Database> reader_;
  std::mutex writing_;
  std::mutex joining_;
  std::vector<Statement> waiting_;
  std::shared_future<Outcome> outcome_;
};

// Creates the database file as private, since SQLite gives its -wal and -shm files the same mode.
void KeepStatePrivate(const std::string& path) {
  if (path != ":memory:" && access(path.c_str(), F_OK) != 0)
    File(path, O_WRONLY | O_CREAT, File::kPrivate).Sync();
  for (const char* ending : {"", "-wal", "-shm"}) KeepPrivate(path + ending);
}

// Version 2 only adds tables, so this also upgrades a state of version 1.
void CreateTables(catalog::Database& state, bool is_sqlite) {
  const Strings tables = {
      ("calve_principals (name TEXT PRIMARY KEY, role TEXT NOT NULL, namespaces TEXT NOT NULL, "
       "secret_hash TEXT NOT NULL)"),
      ("calve_tokens (token_hash TEXT PRIMARY KEY, principal TEXT NOT NULL, secret_hash TEXT NOT "
       "NULL, expires_ms BIGINT NOT NULL)"),
      ("calve_replies (request_key TEXT PRIMARY KEY, reply TEXT NOT NULL, expires_ms BIGINT NOT "
       "NULL)"),
      "calve_plans (plan_id TEXT PRIMARY KEY, plan TEXT NOT NULL, expires_ms BIGINT NOT NULL)",
      ("calve_audit (time_ms BIGINT NOT NULL, record_id TEXT NOT NULL, principal TEXT NOT NULL, "
       "address TEXT NOT NULL, action TEXT NOT NULL, space TEXT NOT NULL, name TEXT NOT NULL, "
       "detail TEXT NOT NULL, snapshot_id TEXT NOT NULL, PRIMARY KEY (time_ms, record_id))"),
      // Claims are looked up by byte ranges, so the collation must compare bytes.
      Format("calve_places (place TEXT {} NOT NULL, catalog TEXT NOT NULL, owner TEXT NOT NULL, "
             "held_until_ms BIGINT NOT NULL, PRIMARY KEY (place, catalog, owner))",
             is_sqlite ? "" : "COLLATE \"C\"")};
  for (const std::string& table : tables) state.Run("CREATE TABLE IF NOT EXISTS " + table, {});
  for (const char* index : {"calve_tokens_by_expiry ON calve_tokens (expires_ms)",
                            "calve_places_by_owner ON calve_places (catalog, owner)",
                            "calve_audit_by_name ON calve_audit (space, name, time_ms)"})
    state.Run(Format("CREATE INDEX IF NOT EXISTS {}", index), {});
  state.Run(Format("INSERT INTO calve_state VALUES ({}) ON CONFLICT DO NOTHING", kStateVersion),
            {});
}

}  // namespace

std::shared_ptr<catalog::Database> OpenState(const std::string& uri, const Properties& properties,
                                             bool may_create) {
  const std::string full = uri.find(':') == std::string::npos ? "sqlite:///" + uri : uri;
  const bool is_sqlite = full.starts_with("sqlite");
  std::shared_ptr<catalog::Database> state = catalog::OpenDatabase(full, properties);
  if (!may_create && state->ColumnsOf("calve_state").empty()) {
    Fail(kInvalid, "there is no server state in {}; name it with --state, or add a principal first",
         is_sqlite ? full : "the database");
  }
  if (is_sqlite) KeepStatePrivate(catalog::PathOfSqlite(full));
  // With a write-ahead log, a commit is one sync.
  if (is_sqlite && state->Run("PRAGMA journal_mode = WAL", {}).rows[0][0] == "wal")
    state = std::make_shared<SharedSqlite>(state, catalog::OpenSqlite(full));
  if (state->ColumnsOf("calve_state").empty())
    state->Run("CREATE TABLE IF NOT EXISTS calve_state (version INTEGER PRIMARY KEY)", {});
  const std::string version = state->Run("SELECT max(version) FROM calve_state", {}).rows[0][0];
  if (version.empty() || version == "1") {
    CreateTables(*state, is_sqlite);
  } else if (ParseNumber<int>(version) != kStateVersion) {
    Fail(kUnsupported, "the server's state has version {}, which needs a newer calve", version);
  }
  return state;
}

}  // namespace calve::server
