#include <algorithm>
#include <clocale>
#include <cmath>

#include "source/drivers.h"
#include "source/odbc_cursor.h"
#include "source/recast.h"

namespace calve {
namespace {

using odbc::Dialect;
using odbc::Handle;

// Where the value that `text` starts with ends. It may be in braces, with }} for a brace.
size_t EndOfValue(std::string_view text) {
  size_t at = text.starts_with('{') ? text.find('}') : 0;
  while (at != 0 && at < text.size() && text.substr(at).starts_with("}}"))
    at = text.find('}', at + 2);
  return std::min(text.find(';', at), text.size());
}

// Fills in the variables, and notes the secrets.
std::string Resolve(std::string_view rest, Secrets& secrets) {
  std::string resolved;
  for (size_t equals = 0; (equals = rest.find('=')) != std::string_view::npos;) {
    const std::string_view name = rest.substr(0, equals);
    rest.remove_prefix(equals + 1);
    std::string_view given = rest.substr(0, EndOfValue(rest));
    rest.remove_prefix(given.size());
    const bool has_braces = given.starts_with('{') && given.ends_with('}');
    const std::string value = WithVariables(has_braces ? given.substr(1, given.size() - 2) : given);
    secrets.Note(name, value);
    resolved += Format("{}=", name);
    if (given.find("${") == std::string_view::npos) {
      resolved += given;
    } else if (has_braces || value.find_first_of(";{}%+ ") != std::string::npos) {
      resolved += "{" + Quote(value, '}').substr(1);
    } else {
      resolved += value;
    }
  }
  // All of it may be in one variable.
  return resolved.empty() && rest.starts_with("${") ? Resolve(WithVariables(rest), secrets)
                                                    : resolved + std::string(rest);
}

struct Connection {
  Connection(const std::string& connection_string, Seconds timeout) {
    // For a driver without UTF-16, the manager converts statements to this thread's encoding.
    static const auto kUtf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    uselocale(kUtf8);
    Secrets secrets;
    odbc::WideText text = odbc::Widen(Resolve(connection_string, secrets));
    handle = std::make_shared<Handle>(SQL_HANDLE_DBC, std::make_shared<Handle>(secrets));
    // Only so that the call ends at some time; the caller has stopped waiting by then.
    SQLSetConnectAttrW(handle->get(), SQL_ATTR_LOGIN_TIMEOUT,
                       odbc::Number(std::lround(timeout.count()) + 2), 0);
    handle->Call(SQLDriverConnectW, nullptr, text.data(), SQL_NTS, nullptr, 0, nullptr,
                 SQL_DRIVER_NOPROMPT);

    SQLUINTEGER abilities = 0;
    handle->Call(SQLGetInfoW, SQL_GETDATA_EXTENSIONS, &abilities, sizeof abilities, nullptr);
    can_refetch = (abilities & SQL_GD_BLOCK) != 0 && (abilities & SQL_GD_BOUND) != 0;
    if (Info(SQL_DBMS_NAME).find("vertica") != std::string::npos) dialect = Dialect::kVertica;
    if (Info(SQL_DRIVER_NAME).starts_with("psqlodbc")) {
      dialect = Dialect::kPostgres;
      // Unless it is told to use a cursor, it reads the whole result into memory.
      constexpr SQLINTEGER kUseDeclareFetch = 65539;
      constexpr SQLINTEGER kLeastFetchRows = 65541;
      handle->Call(SQLSetConnectAttrW, kUseDeclareFetch, odbc::Number(1), SQL_IS_INTEGER);
      handle->Call(SQLSetConnectAttrW, kLeastFetchRows, odbc::Number(2), SQL_IS_INTEGER);
    }
  }

  std::string Info(SQLUSMALLINT which) const {
    odbc::WideText text(256);
    handle->Call(SQLGetInfoW, which, text.data(), 256, nullptr);
    return Lower(odbc::Narrow(text));
  }

  std::shared_ptr<const Handle> handle;
  Dialect dialect = Dialect::kOther;
  bool can_refetch = false;
};

std::vector<odbc::ResultColumn> Execute(const Handle& statement, Dialect dialect,
                                        std::string query) {
  SQLSetStmtAttrW(statement.get(), SQL_ATTR_NOSCAN, odbc::Number(SQL_NOSCAN_ON), 0);
  std::vector<odbc::ResultColumn> columns;
  if (dialect != Dialect::kOther && IsSelect(query)) {
    statement.Call(SQLPrepareW, odbc::Widen(query).data(), SQL_NTS);
    columns = DescribeColumns(statement, dialect);
    Strings expressions;
    for (const odbc::ResultColumn& column : columns) expressions.push_back(column.expression);
    // psqlodbc uses a cursor only for what starts with SELECT.
    const bool hides_select = dialect == Dialect::kPostgres && !StartsWithAny(query, {"select"});
    if (std::ranges::count(expressions, "{}") < std::ssize(columns) ||
        (hides_select && !columns.empty()))
      query = Recast(query, expressions);
  }
  statement.Call(SQLExecDirectW, odbc::Widen(query).data(), SQL_NTS);
  if (columns.empty()) columns = DescribeColumns(statement, dialect);
  // A procedure or a batch may give counts of rows first.
  while (columns.empty() && statement.NextResult()) columns = DescribeColumns(statement, dialect);
  return columns;
}

class OdbcDriver : public Driver {
 public:
  explicit OdbcDriver(Connection connection) : connection_(std::move(connection)) {}

  LooseRows Run(const Request& request) override {
    const auto statement = std::make_shared<Handle>(SQL_HANDLE_STMT, connection_.handle);
    const auto cancel = [statement] { return SQLCancel(statement->get()) == SQL_SUCCESS; };
    const auto columns =
        Interruptibly([statement, dialect = connection_.dialect,
                       query = request.statement] { return Execute(*statement, dialect, query); },
                      cancel);
    const auto cursor = std::make_shared<odbc::Cursor>(statement, columns, connection_.can_refetch);
    LooseRows result{.rows = {.schema = cursor->schema(), .next = [cursor, cancel] {
                                return Interruptibly([cursor] { return cursor->Next(); }, cancel);
                              }}};
    for (int i = 0; i < std::ssize(columns); ++i) {
      if (columns[i].is_loose) result.choices[i] = {kFittingDecimal};
    }
    return result;
  }

 private:
  Connection connection_;
};

}  // namespace

std::unique_ptr<Driver> ConnectOdbc(const std::string& connection_string, Seconds timeout) {
  const InterruptScope deadline = AnswerWithin(timeout, "the ODBC driver's server");
  return std::make_unique<OdbcDriver>(
      Interruptibly([=] { return Connection(connection_string, timeout); }));
}

}  // namespace calve
