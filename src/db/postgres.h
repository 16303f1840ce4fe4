#pragma once

#include <libpq-fe.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/text.h"
#include "db/blocking.h"

namespace calve::db {

// Whether `uri` starts with postgresql://, postgres://, or SQLAlchemy's postgresql+DRIVER://.
bool IsPostgresUri(std::string_view uri);

// An error that the server itself reported, so the statement is known to have changed nothing.
class PostgresError : public Error {
 public:
  PostgresError(ErrorKind kind, const std::string& message, std::string state)
      : Error(kind, message), state(std::move(state)) {}

  std::string state;  // The SQLSTATE.
};

// A connection whose waits can all be interrupted. After any exception but a PostgresError, it may
// only be destroyed, which cancels its statement. No message holds the password.
class Postgres {
 public:
  using Result = std::unique_ptr<PGresult, void (*)(PGresult*)>;

  // A connection that `replicates` takes the commands of logical replication, and no parameters.
  Postgres(const std::string& uri, Seconds connect_timeout, bool replicates = false);
  Postgres(const Postgres&) = delete;
  Postgres& operator=(const Postgres&) = delete;
  ~Postgres();

  // "PostgreSQL at HOST:PORT".
  const std::string& name() const { return name_; }
  // Whether the server has kept this idle connection.
  bool IsAlive();
  bool InTransaction() const { return PQtransactionStatus(connection_.get()) != PQTRANS_IDLE; }

  // Runs one statement to its end. Parameters and results are text.
  Result Run(const std::string& statement, const Strings& parameters = {});
  // Runs statements by the simple protocol, and returns the last result.
  Result RunScript(const std::string& statements);
  // The columns that a statement would give.
  Result Describe(const std::string& statement);

  // Starts a COPY TO STDOUT or a replication stream. Each row is valid until the next; an empty one
  // follows the last.
  void StartCopy(const std::string& statement);
  std::string_view NextCopyRow();
  // Returns nothing unless a row has been received. Receive waits a moment for more.
  std::optional<std::string_view> ReceivedCopyRow();
  void Receive();
  // These two are for a replication stream, in which the client sends rows too.
  void SendCopyRow(std::string_view row);
  void SendCopyEnd();

 private:
  void FinishSend(int succeeded);
  void Await(short events);
  Result NextResult();
  Result Finish(Result last);
  [[noreturn]] void FailAsLost() const;

  std::unique_ptr<PGconn, void (*)(PGconn*)> connection_;
  std::unique_ptr<char, void (*)(void*)> row_{nullptr, PQfreemem};
  std::string name_;
};

}  // namespace calve::db
