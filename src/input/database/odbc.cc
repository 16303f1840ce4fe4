#include <algorithm>
#include <clocale>
#include <cmath>

#include "input/database/odbc_api.h"

namespace calve::input {
namespace odbc {
namespace {

// Returns the end of the value that starts `text`. The value may be in braces, with }} for a brace.
size_t EndOfValue(std::string_view text) {
  size_t at = 0;
  for (bool in_braces = text.starts_with('{'); in_braces && at < text.size(); ++at) {
    if (text.substr(at).starts_with("${")) {
      at = std::min(text.find('}', at), text.size());
    } else if (text.substr(at).starts_with("}}")) {
      ++at;
    } else {
      in_braces = text[at] != '}';
    }
  }
  return std::min(text.find(';', at), text.size());
}

// Expands each ${NAME} in a connection string, and adds the string's secrets to `secrets`.
std::string ExpandConnectionString(std::string_view rest, Secrets& secrets) {
  std::string resolved;
  for (size_t equals = 0; (equals = rest.find('=')) != std::string_view::npos;) {
    const std::string_view name = rest.substr(0, equals);
    rest.remove_prefix(equals + 1);
    std::string_view given = rest.substr(0, EndOfValue(rest));
    rest.remove_prefix(given.size());
    const bool has_braces = given.starts_with('{') && given.ends_with('}');
    const std::string value =
        ExpandVariables(has_braces ? given.substr(1, given.size() - 2) : given);
    secrets.Add(name, value);
    resolved += Format("{}=", name);
    if (!Contains(given, "${")) {
      resolved += given;
    } else if (has_braces || value.find_first_of(";{}%+ ") != std::string::npos) {
      resolved += "{" + Quote(value, '}').substr(1);
    } else {
      resolved += value;
    }
  }
  // The whole connection string may be in one variable.
  return resolved.empty() && rest.starts_with("${")
             ? ExpandConnectionString(ExpandVariables(rest), secrets)
             : resolved + std::string(rest);
}

std::string Info(const Handle& connection, SQLUSMALLINT which) {
  WideText text(256);
  connection.Call(SQLGetInfoW, which, text.data(), 256, nullptr);
  return Lower(Narrow(text));
}

Connection Connect(const std::string& connection_string, db::Seconds timeout) {
  // For a driver without UTF-16, the manager converts statements to this thread's encoding.
  static const auto kUtf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  uselocale(kUtf8);
  Secrets secrets;
  WideText text = Widen(ExpandConnectionString(connection_string, secrets));
  const auto handle = std::make_shared<Handle>(SQL_HANDLE_DBC, std::make_shared<Handle>(secrets));
  // This timeout only ends the abandoned thread; the caller has stopped waiting by then.
  SQLSetConnectAttrW(handle->get(), SQL_ATTR_LOGIN_TIMEOUT,
                     Number(std::lround(timeout.count()) + 2), 0);
  handle->Call(SQLDriverConnectW, nullptr, text.data(), SQL_NTS, nullptr, 0, nullptr,
               SQL_DRIVER_NOPROMPT);

  Connection connection{.handle = handle};
  SQLUINTEGER abilities = 0;
  handle->Call(SQLGetInfoW, SQL_GETDATA_EXTENSIONS, &abilities, sizeof abilities, nullptr);
  connection.can_refetch = (abilities & SQL_GD_BLOCK) != 0 && (abilities & SQL_GD_BOUND) != 0;
  const std::string product = Info(*handle, SQL_DBMS_NAME);
  if (product == "sqlite") connection.dialect = Dialect::kSqlite;
  if (Contains(product, "vertica")) connection.dialect = Dialect::kVertica;
  if (Info(*handle, SQL_DRIVER_NAME).starts_with("psqlodbc")) {
    connection.dialect = Dialect::kPostgres;
    // Unless psqlodbc is told to use a cursor, it reads the whole result into memory.
    constexpr SQLINTEGER kUseDeclareFetch = 65539;
    constexpr SQLINTEGER kLeastFetchRows = 65541;
    handle->Call(SQLSetConnectAttrW, kUseDeclareFetch, Number(1), SQL_IS_INTEGER);
    handle->Call(SQLSetConnectAttrW, kLeastFetchRows, Number(2), SQL_IS_INTEGER);
  }
  return connection;
}

ResultColumns Execute(const Handle& statement, Dialect dialect, std::string query) {
  SQLSetStmtAttrW(statement.get(), SQL_ATTR_NOSCAN, Number(SQL_NOSCAN_ON), 0);
  ResultColumns columns;
  const bool is_tagged = dialect == Dialect::kSqlite;
  if ((is_tagged || CanRecast(dialect)) && IsSelect(query)) {
    statement.Call(SQLPrepareW, Widen(query).data(), SQL_NTS);
    columns = DescribeColumns(statement, dialect, is_tagged);
    if (is_tagged && !columns.empty()) query = WithTaggedValues(query, columns.size());
    const SourceColumns sources(columns.begin(), columns.end());
    // psqlodbc uses a cursor only for what starts with SELECT.
    const bool hides_select = dialect == Dialect::kPostgres && !StartsWithAny(query, {"select"});
    if (NeedsRecast(sources) || (hides_select && !columns.empty())) query = Recast(query, sources);
  }
  statement.Call(SQLExecDirectW, Widen(query).data(), SQL_NTS);
  if (columns.empty()) columns = DescribeColumns(statement, dialect);
  // A procedure or a batch may give counts of rows first.
  while (columns.empty() && statement.NextResult()) columns = DescribeColumns(statement, dialect);
  return columns;
}

DriverRows RunOdbc(const Connection& connection, const SourceRequest& request) {
  const auto statement = std::make_shared<Handle>(SQL_HANDLE_STMT, connection.handle);
  const auto cancel = [statement] { return SQLCancel(statement->get()) == SQL_SUCCESS; };
  const ResultColumns columns = db::Interruptibly(
      [=, query = request.statement] { return Execute(*statement, connection.dialect, query); },
      cancel);
  DriverRows result = FetchRows(connection, statement, columns);
  result.rows.next = InterruptibleStream(std::move(result.rows.next), cancel);
  return result;
}

}  // namespace
}  // namespace odbc

Driver ConnectOdbc(const std::string& connection_string, db::Seconds timeout) {
  const InterruptScope deadline = db::AnswerWithin(timeout, "the ODBC driver's server");
  const auto connection =
      db::Interruptibly([=] { return odbc::Connect(connection_string, timeout); });
  const Driver driver = std::bind_front(odbc::RunOdbc, connection);
  // The SQLite and PostgreSQL drivers accept SQL_ATTR_ACCESS_MODE, but ignore it.
  const bool is_sqlite = connection.dialect == odbc::Dialect::kSqlite;
  if (is_sqlite || connection.dialect == odbc::Dialect::kPostgres)
    return WithReadOnlyExports(driver, ReadOnlyByStatements(driver, is_sqlite));
  return WithReadOnlyExports(driver, [connection](bool on) {
    // Not every driver supports this, so a failure is ignored.
    SQLSetConnectAttrW(connection.handle->get(), SQL_ATTR_ACCESS_MODE,
                       odbc::Number(on ? SQL_MODE_READ_ONLY : SQL_MODE_READ_WRITE), 0);
  });
}

}  // namespace calve::input
