#include "db/postgres.h"

#include <poll.h>

#include <algorithm>
#include <cmath>

#include "db/driver_message.h"

namespace calve::db {
namespace {

using Connection = std::unique_ptr<PGconn, void (*)(PGconn*)>;

// Refuses a malformed URI before libpq can leak its password: libpq quotes what it cannot parse,
// and takes the rest of a password with @ or / for the host.
std::string CheckedUri(const std::string& given) {
  const std::string rest = given.substr(given.find("://") + 3);
  std::string uri = "postgresql://" + rest;
  const size_t host = std::min(rest.find_first_of("@/"), rest.size());
  PQconninfoOption* options = PQconninfoParse(uri.c_str(), nullptr);
  const bool is_valid = options != nullptr && rest.find('@', host + 1) >= rest.find('?', host);
  PQconninfoFree(options);
  if (is_valid) return uri;
  Fail(kInvalid,
       "the PostgreSQL URI is not of the form postgresql://USER:PASSWORD@HOST:PORT/DATABASE with "
       "libpq's options; in a password, write @ as %40, / as %2F and % as %25");
}

Connection Connect(const std::string& uri, Seconds timeout, bool replicates) {
  const std::string seconds = Format("{}", std::ceil(timeout.count()));
  // The URI, in "dbname", overrides the settings before it. Keepalives detect a vanished server.
  const char* names[] = {
      "connect_timeout", "keepalives_idle", "keepalives_interval", "fallback_application_name",
      "dbname",          "client_encoding", "replication",         nullptr};
  const char* values[] = {
      seconds.c_str(), "30", "10", "calve", uri.c_str(), "UTF8", replicates ? "database" : nullptr,
      nullptr};
  return {PQconnectdbParams(names, values, 1), PQfinish};
}

// libpq's message has a line for each attempt or fault. Its labels and indented advice are dropped.
std::string ReasonOf(const PGconn* connection) {
  Strings reasons;
  for (std::string line : Split(PQerrorMessage(connection), '\n')) {
    for (const std::string_view label : {"FATAL:  ", "fe_sendauth: "}) {
      if (const size_t at = line.find(label); at != std::string::npos) line.erase(at, label.size());
    }
    if (!line.empty() && line[0] != '\t' && std::ranges::count(reasons, line) == 0)
      reasons.push_back(line);
  }
  return reasons.empty() ? "no reason was given" : OneLine(Join(reasons, "; "));
}

std::string FieldOf(const PGresult& result, int code) {
  const char* text = PQresultErrorField(&result, code);
  return text != nullptr ? text : "";
}

}  // namespace

bool IsPostgresUri(std::string_view uri) {
  const size_t end = uri.find("://");
  const std::string scheme = Lower(Split(uri.substr(0, end), '+')[0]);
  return end != std::string_view::npos && (scheme == "postgresql" || scheme == "postgres");
}

Postgres::Postgres(const std::string& uri, Seconds connect_timeout, bool replicates)
    : connection_(Interruptibly(
          [=, uri = CheckedUri(uri)] { return Connect(uri, connect_timeout, replicates); })) {
  PGconn* connection = connection_.get();
  if (PQstatus(connection) != CONNECTION_OK) {
    Fail(KindOfFailure("", PQerrorMessage(connection)), "PostgreSQL: {}", ReasonOf(connection));
  }
  name_ = Format("PostgreSQL at {}:{}", PQhost(connection), PQport(connection));
  PQsetNoticeProcessor(connection, [](void*, const char*) {}, nullptr);
  PQsetnonblocking(connection, 1);
}

// Cancels a running statement: the server notices a closed connection only when it next sends.
Postgres::~Postgres() {
  if (PQtransactionStatus(connection_.get()) != PQTRANS_ACTIVE) return;
  const std::shared_ptr<PGcancelConn> cancel(PQcancelCreate(connection_.get()), PQcancelFinish);
  Detach([cancel] { return PQcancelBlocking(cancel.get()); }).wait_for(kCancelTimeout);
}

// A server sends on an idle connection only when it is about to close it.
bool Postgres::IsAlive() {
  pollfd socket{.fd = PQsocket(connection_.get()), .events = POLLIN};
  return PQstatus(connection_.get()) == CONNECTION_OK && poll(&socket, 1, 0) == 0;
}

Postgres::Result Postgres::Run(const std::string& statement, const Strings& parameters) {
  constexpr Oid kText = 25;
  const std::vector<Oid> types(parameters.size(), kText);
  // Parameters go as binary, with lengths, so that a NUL is refused instead of ending the text.
  const std::vector<int> formats(parameters.size(), 1);
  std::vector<const char*> values;
  std::vector<int> lengths;
  for (const std::string& parameter : parameters) {
    values.push_back(parameter.data());
    lengths.push_back(static_cast<int>(parameter.size()));
  }
  FinishSend(PQsendQueryParams(connection_.get(), statement.c_str(),
                               static_cast<int>(values.size()), types.data(), values.data(),
                               lengths.data(), formats.data(), 0));
  return Finish(NextResult());
}

Postgres::Result Postgres::RunScript(const std::string& statements) {
  FinishSend(PQsendQuery(connection_.get(), statements.c_str()));
  return Finish(NextResult());
}

Postgres::Result Postgres::Describe(const std::string& statement) {
  FinishSend(PQsendPrepare(connection_.get(), "", statement.c_str(), 0, nullptr));
  Finish(NextResult());
  FinishSend(PQsendDescribePrepared(connection_.get(), ""));
  return Finish(NextResult());
}

// Only the extended protocol refuses a second statement, and replication has only the simple one.
void Postgres::StartCopy(const std::string& statement) {
  PGconn* connection = connection_.get();
  const bool replicates = statement.starts_with("START_REPLICATION");
  FinishSend(replicates ? PQsendQuery(connection, statement.c_str())
                        : PQsendQueryParams(connection, statement.c_str(), 0, nullptr, nullptr,
                                            nullptr, nullptr, 0));
  Result first = NextResult();
  if (PQresultStatus(first.get()) != (replicates ? PGRES_COPY_BOTH : PGRES_COPY_OUT))
    Finish(std::move(first));
}

std::string_view Postgres::NextCopyRow() {
  for (;; Receive()) {
    if (const auto row = ReceivedCopyRow()) return *row;
  }
}

std::optional<std::string_view> Postgres::ReceivedCopyRow() {
  char* row = nullptr;
  const int size = PQgetCopyData(connection_.get(), &row, 1);
  if (size == 0) return std::nullopt;
  row_.reset(row);
  if (size > 0) return std::string_view(row, size);
  if (size < -1) FailAsLost();
  Finish(NextResult());
  return std::string_view();
}

void Postgres::Receive() { Await(POLLIN); }

void Postgres::SendCopyRow(std::string_view row) {
  FinishSend(int{PQputCopyData(connection_.get(), row.data(), static_cast<int>(row.size())) == 1});
}

void Postgres::SendCopyEnd() { FinishSend(int{PQputCopyEnd(connection_.get(), nullptr) == 1}); }

void Postgres::FinishSend(int succeeded) {
  if (succeeded == 0) FailAsLost();
  while (PQflush(connection_.get()) == 1) Await(POLLIN | POLLOUT);
}

void Postgres::Await(short events) {
  CheckInterrupt();
  pollfd socket{.fd = PQsocket(connection_.get()), .events = events};
  poll(&socket, 1, kInterruptInterval.count());
  if (PQconsumeInput(connection_.get()) == 0) FailAsLost();
}

Postgres::Result Postgres::NextResult() {
  while (PQisBusy(connection_.get()) != 0) Await(POLLIN);
  return {PQgetResult(connection_.get()), PQclear};
}

// Reads all remaining results: a statement's own comes before its commit, which may still fail.
Postgres::Result Postgres::Finish(Result last) {
  const ExecStatusType first = PQresultStatus(last.get());
  if (first == PGRES_COPY_IN || first == PGRES_COPY_OUT)
    Fail(kUnsupported, "COPY to or from the client is not supported; use SELECT");
  while (Result next = NextResult()) last = std::move(next);
  if (PQstatus(connection_.get()) != CONNECTION_OK || !last) FailAsLost();
  if (PQclientEncoding(connection_.get()) != pg_char_to_encoding("UTF8"))
    Fail(kUnsupported, "client_encoding must stay UTF8, as that is the text of Iceberg");
  if (PQresultStatus(last.get()) != PGRES_FATAL_ERROR) return last;
  const std::string state = FieldOf(*last, PG_DIAG_SQLSTATE);
  if (state.empty()) FailAsLost();
  const std::string hint = FieldOf(*last, PG_DIAG_MESSAGE_HINT);
  const std::string cause =
      FieldOf(*last, PG_DIAG_MESSAGE_PRIMARY) + (hint.empty() ? "" : " (" + hint + ")");
  throw PostgresError(KindOfFailure(state, cause), Format("{}: {}", name_, OneLine(cause)), state);
}

void Postgres::FailAsLost() const {
  Fail(kUnavailable, "lost the connection to {}: {}", name_, ReasonOf(connection_.get()));
}

}  // namespace calve::db
