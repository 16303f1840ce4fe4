#pragma once

#include <sqlext.h>
#undef BOOL  // unixODBC's macro would break Arrow's enum.

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "input/database/secrets.h"

// ODBC's handles and errors. All text is UTF-16, as 8-bit text is in whatever encoding the driver
// or the locale likes.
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

}  // namespace calve::input::odbc
