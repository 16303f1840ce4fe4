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
  // The environment.
  explicit Handle(Secrets secrets);
  // A connection or a statement. It keeps its parent alive.
  Handle(SQLSMALLINT kind, std::shared_ptr<const Handle> parent);
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle();

  SQLHANDLE get() const { return handle_; }

  // Calls an ODBC function on this handle, and throws its error. False if there is no more data.
  template <class Function, class... Arguments>
  bool Call(Function function, Arguments... arguments) const {
    const SQLRETURN code = function(handle_, arguments...);
    if (code != SQL_NO_DATA && !SQL_SUCCEEDED(code)) Throw();
    return code != SQL_NO_DATA;
  }

  // Goes on to a statement's next result, if it has one. Only this shows a failure in that one.
  bool NextResult() const;

  // With what the last call complained of.
  [[noreturn]] void Throw() const;

 private:
  struct Complaint {
    std::string state;
    std::string message;
  };

  Complaint LastComplaint() const;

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
  // Whether the driver claims to give a value of a block again, in pieces.
  bool can_refetch = false;
};

// Attributes pass numbers as pointers.
inline SQLPOINTER Number(SQLULEN number) {
  return reinterpret_cast<SQLPOINTER>(number);  // NOLINT(performance-no-int-to-ptr)
}

using WideText = std::vector<SQLWCHAR>;
// With a zero at the end.
WideText Widen(std::string_view utf8);
// False if the text is not UTF-16.
bool Narrow(std::string_view utf16_bytes, std::string& utf8);
// Up to the first zero.
std::string Narrow(const WideText& text);

}  // namespace calve::input::odbc
