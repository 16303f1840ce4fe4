#include "input/database/odbc_api.h"

#include <arrow/result.h>
#include <arrow/util/utf8.h>

#include <algorithm>

#include "base/fail.h"

namespace calve::input::odbc {

static_assert(sizeof(SQLWCHAR) == sizeof(char16_t));

Handle::Handle(Secrets secrets) : kind_(SQL_HANDLE_ENV), secrets_(std::move(secrets)) {
  if (!SQL_SUCCEEDED(SQLAllocHandle(kind_, nullptr, &handle_))) throw std::bad_alloc();
  SQLSetEnvAttr(handle_, SQL_ATTR_ODBC_VERSION, Number(SQL_OV_ODBC3), 0);
}

Handle::Handle(SQLSMALLINT kind, std::shared_ptr<const Handle> parent)
    : kind_(kind), parent_(std::move(parent)), secrets_(parent_->secrets_) {
  if (!SQL_SUCCEEDED(SQLAllocHandle(kind_, parent_->get(), &handle_))) parent_->Throw();
}

Handle::~Handle() {
  // A driver keeps the connection, and its locks, while a transaction is open.
  if (kind_ == SQL_HANDLE_DBC && SQLDisconnect(handle_) == SQL_ERROR) {
    SQLEndTran(kind_, handle_, SQL_ROLLBACK);
    SQLDisconnect(handle_);
  }
  SQLFreeHandle(kind_, handle_);
}

Handle::Diagnostic Handle::LastDiagnostic() const {
  std::string state;
  std::string message;
  WideText code(SQL_SQLSTATE_SIZE + 1);
  // Skips warnings if an error follows. The manager reports a driver it cannot load as a warning.
  for (SQLSMALLINT i = 1; state.empty() || state.starts_with("01") || state == "00000"; ++i) {
    WideText text(4096);
    SQLINTEGER native = 0;
    SQLSMALLINT length = 0;
    if (!SQL_SUCCEEDED(SQLGetDiagRecW(kind_, handle_, i, code.data(), &native, text.data(),
                                      static_cast<SQLSMALLINT>(text.size()), &length)))
      break;
    state = Narrow(code);
    // A text that fills the buffer loses its last word, which could be the start of a password.
    const bool is_cut = text[text.size() - 2] != 0;
    if (is_cut) std::fill(text.rbegin(), std::find(text.rbegin(), text.rend(), ' '), 0);
    message = Narrow(text) + (is_cut ? "…" : "");
  }
  return {state, message};
}

bool Handle::NextResult() const {
  const SQLRETURN code = SQLMoreResults(handle_);
  const bool driver_lacks_call = code == SQL_ERROR && LastDiagnostic().state == "IM001";
  if (code == SQL_ERROR && !driver_lacks_call) Throw();
  return SQL_SUCCEEDED(code);
}

void Handle::Throw() const {
  const auto [state, message] = LastDiagnostic();
  secrets_.FailRedacted("ODBC", state, message);
}

WideText Widen(std::string_view utf8) {
  const auto text = arrow::util::UTF8StringToUTF16(utf8);
  if (!text.ok()) Fail(kInvalid, "the statement or the ODBC connection string is not UTF-8");
  return {text->c_str(), text->c_str() + text->size() + 1};
}

bool Narrow(std::string_view utf16_bytes, std::string& utf8) {
  return arrow::util::UTF16StringToUTF8(
             {reinterpret_cast<const char16_t*>(utf16_bytes.data()), utf16_bytes.size() / 2})
      .Value(&utf8)
      .ok();
}

std::string Narrow(const WideText& text) {
  const std::u16string part(text.begin(), std::ranges::find(text, 0));
  return arrow::util::UTF16StringToUTF8(part).ValueOr("");
}

}  // namespace calve::input::odbc
