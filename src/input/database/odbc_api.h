#pragma once

#include <sqlext.h>
#undef BOOL  // unixODBC's macro would break Arrow's enum.

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "input/database/driver.h"
#include "input/database/secrets.h"

// ODBC's handles, errors and results. All text is UTF-16, as 8-bit text is in whatever encoding the
// driver or the locale likes.
namespace calve::input::odbc {

class Handle {
 public:
  // Allocates an environment handle.
  explicit Handle(Secrets secrets);
  // Allocates a connection or a statement handle, which keeps its parent alive.
  Handle(SQLSMALLINT kind, std::shared_ptr<const Handle> parent);
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle();

  SQLHANDLE get() const { return handle_; }

  // Calls an ODBC function on this handle, and throws if it fails. Returns false for SQL_NO_DATA.
  template <class Function, class... Arguments>
  bool Call(Function function, Arguments... arguments) const {
    const SQLRETURN code = function(handle_, arguments...);
    if (code != SQL_NO_DATA && !SQL_SUCCEEDED(code)) Throw();
    return code != SQL_NO_DATA;
  }

  // Moves to the statement's next result, if any. A failure in that result shows only here.
  bool NextResult() const;

  // Throws the diagnostic of the last call.
  [[noreturn]] void Throw() const;

 private:
  struct Diagnostic {
    std::string state;
    std::string message;
  };

  Diagnostic LastDiagnostic() const;

  SQLSMALLINT kind_;
  std::shared_ptr<const Handle> parent_;
  Secrets secrets_;
  SQLHANDLE handle_ = nullptr;
};

enum class Dialect { kOther, kPostgres, kSqlite, kVertica };

// Whether a query may be wrapped in one that casts its columns.
inline bool CanRecast(Dialect dialect) {
  return dialect == Dialect::kPostgres || dialect == Dialect::kVertica;
}

struct Connection {
  std::shared_ptr<const Handle> handle;
  Dialect dialect = Dialect::kOther;
  // Whether the driver claims that SQLGetData can fetch a bound value of a block again, in pieces.
  bool can_refetch = false;
};

// Attributes pass numbers as pointers.
inline SQLPOINTER Number(SQLULEN number) {
  return reinterpret_cast<SQLPOINTER>(number);  // NOLINT(performance-no-int-to-ptr)
}

using WideText = std::vector<SQLWCHAR>;
// Converts to UTF-16 with a terminating zero.
WideText Widen(std::string_view utf8);
// Returns false if the text is not valid UTF-16.
bool Narrow(std::string_view utf16_bytes, std::string& utf8);
// Converts the text before the first zero.
std::string Narrow(const WideText& text);

// A column of a result, and the C type in which the driver hands its values over.
struct ResultColumn : SourceColumn {
  SQLSMALLINT c_type = 0;
  // The size of the longest value, without a terminating zero, or 0 if it is unknown.
  int64_t bytes = 0;

  bool IsFixed() const {
    return c_type != SQL_C_WCHAR && c_type != SQL_C_CHAR && c_type != SQL_C_BINARY;
  }
  // The size of the zero that terminates text.
  int64_t EndBytes() const { return c_type == SQL_C_WCHAR ? 2 : c_type == SQL_C_CHAR ? 1 : 0; }
};
using ResultColumns = std::vector<ResultColumn>;

// The columns of a statement that has been prepared or run. With `is_tagged`, those of a SQLite
// query as they will be once WithTaggedValues has wrapped it.
ResultColumns DescribeColumns(const Handle& statement, Dialect dialect, bool is_tagged = false);

// Reads the rows of an executed statement, in blocks unless that could truncate a value.
DriverRows FetchRows(const Connection& connection, std::shared_ptr<const Handle> statement,
                     const ResultColumns& columns);

}  // namespace calve::input::odbc
