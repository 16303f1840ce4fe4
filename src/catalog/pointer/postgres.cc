#include "db/postgres.h"

#include <unistd.h>

#include <algorithm>
#include <mutex>

#include "base/threads/threads.h"
#include "catalog/pointer/database.h"

namespace calve::catalog {
namespace {

using db::Postgres;

// Whether a statement was rolled back by a serialization failure, a deadlock or a duplicate name,
// as even CREATE TABLE IF NOT EXISTS can be. When it runs again, it sees the winner's work.
bool LostARace(const db::PostgresError& error) {
  static const Strings kStates = {"40001", "40P01", "23505", "42P07", "42710"};
  return std::ranges::count(kStates, error.state) > 0;
}

Database::Result Convert(PGresult* answer) {
  Database::Result result{.changed = ParseNumber<int64_t>(PQcmdTuples(answer)).value_or(0)};
  for (int r = 0; r < PQntuples(answer); ++r) {
    Strings& row = result.rows.emplace_back();
    for (int c = 0; c < PQnfields(answer); ++c) row.emplace_back(PQgetvalue(answer, r, c));
  }
  return result;
}

class PostgresDatabase : public Database {
 public:
  PostgresDatabase(std::string uri, const Properties& properties)
      : uri_(std::move(uri)),
        connect_timeout_(db::ConnectTimeout(properties)),
        request_timeout_(db::RequestTimeout(properties)) {}

  // A change whose answer is lost is never sent again: a repeated swap would find its own work,
  // and report a conflict.
  Result Run(const std::string& statement, const Strings& parameters) override {
    const Budget::Reservation turn = connections_.Take(1);
    Result result;
    const auto work = [&](Postgres& on) { result = Convert(on.Run(statement, parameters).get()); };
    std::unique_ptr<Postgres> kept = TakeIdle();
    const bool may_repeat = kept && statement.starts_with("SELECT");
    try {
      RunOn(std::move(kept), work);
    } catch (const Error& error) {
      if (error.kind() != kUnavailable || !may_repeat) throw;
      RunOn(nullptr, work);
    }
    return result;
  }

  bool RunAllOrNone(const std::vector<Statement>& statements) override {
    const Budget::Reservation turn = connections_.Take(1);
    bool all = false;
    RunOn(TakeIdle(), [&](Postgres& on) {
      on.Run("BEGIN");
      try {
        all = std::ranges::all_of(statements, [&](const Statement& each) {
          return Convert(on.Run(each.text, each.parameters).get()).changed > 0;
        });
      } catch (const db::PostgresError&) {
        on.Run("ROLLBACK");
        throw;
      }
      on.Run(all ? "COMMIT" : "ROLLBACK");
    });
    return all;
  }

  Strings ColumnsOf(const std::string& table) override {
    const std::string query =
        "SELECT attname FROM pg_attribute WHERE attrelid = to_regclass($1) AND attnum > 0";
    return Run(query, {table}).FirstColumn();
  }

 private:
  // Opens a new connection if `connection` is nullptr.
  void RunOn(std::unique_ptr<Postgres> connection, const std::function<void(Postgres&)>& work) {
    constexpr int kMostAttempts = 10;
    if (!connection) connection = std::make_unique<Postgres>(uri_, connect_timeout_);
    const InterruptScope deadline = db::AnswerWithin(request_timeout_, connection->name());
    for (int attempt = 1;; ++attempt) {
      try {
        work(*connection);
        const std::scoped_lock lock(mutex_);
        idle_.push_back(std::move(connection));
        return;
      } catch (const db::PostgresError& error) {
        if (!LostARace(error) || attempt == kMostAttempts) throw;
      }
    }
  }

  std::unique_ptr<Postgres> TakeIdle() {
    const std::scoped_lock lock(mutex_);
    // After a fork, the connections are the parent's to use and to close.
    if (std::exchange(process_, getpid()) != getpid()) {
      for (auto& connection : std::exchange(idle_, {})) std::ignore = connection.release();
    }
    while (!idle_.empty()) {
      std::unique_ptr<Postgres> connection = std::move(idle_.back());
      idle_.pop_back();
      if (connection->IsAlive()) return connection;
    }
    return nullptr;
  }

  const std::string uri_;
  const db::Seconds connect_timeout_;
  const db::Seconds request_timeout_;
  // Further threads wait, as PostgreSQL turns away clients beyond its limit.
  Budget connections_{16};
  std::mutex mutex_;
  pid_t process_ = getpid();
  std::vector<std::unique_ptr<Postgres>> idle_;
};

}  // namespace

std::unique_ptr<Database> OpenDatabase(const std::string& uri, const Properties& properties) {
  if (uri.starts_with("sqlite")) return OpenSqlite(uri);
  if (!db::IsPostgresUri(uri))
    Fail(kUnsupported, "a database's URI must start with sqlite:/// or postgresql://");
  return std::make_unique<PostgresDatabase>(uri, properties);
}

}  // namespace calve::catalog
