#include <sqlite3.h>

#include <filesystem>

#include "db/driver_message.h"
#include "input/database/driver.h"

namespace calve::input {
namespace {

int IsInterrupted(void*) {
  try {
    CheckInterrupt();
    return 0;
  } catch (...) {
    return 1;
  }
}

// Encodes a value of the current row as an UntypedValue, in the buffer `stored`.
std::optional<std::string_view> UntypedValueAt(sqlite3_stmt* statement, int column,
                                               std::string& stored) {
  const auto store = [&](UntypedValue::Tag tag, std::string_view bytes) -> std::string_view {
    return stored.assign(1, tag).append(bytes);
  };
  const int kind = sqlite3_column_type(statement, column);
  if (kind == SQLITE_NULL) return std::nullopt;
  if (kind == SQLITE_INTEGER)
    return store(UntypedValue::kInteger, BytesOf(sqlite3_column_int64(statement, column)));
  if (kind == SQLITE_FLOAT)
    return store(UntypedValue::kReal, BytesOf(sqlite3_column_double(statement, column)));
  const void* bytes = kind == SQLITE_TEXT ? sqlite3_column_text(statement, column)
                                          : sqlite3_column_blob(statement, column);
  const size_t size = sqlite3_column_bytes(statement, column);
  return store(kind == SQLITE_TEXT ? UntypedValue::kText : UntypedValue::kBlob,
               {static_cast<const char*>(bytes), size});
}

class SqliteFile {
 public:
  explicit SqliteFile(std::string path) : path_(std::move(path)) {
    sqlite3* connection = nullptr;
    // A relative path might look like one of SQLite's URIs.
    const int code = sqlite3_open_v2(std::filesystem::absolute(path_).c_str(), &connection,
                                     SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX, nullptr);
    connection_.reset(connection);
    Check(code);
    sqlite3_progress_handler(connection, 100'000, IsInterrupted, nullptr);
    sqlite3_busy_handler(connection, db::WaitForSqliteLock, nullptr);
    // Otherwise a misspelt "column" is a string, the same in every row.
    sqlite3_db_config(connection, SQLITE_DBCONFIG_DQS_DML, 0, nullptr);
  }

  DriverRows Run(const SourceRequest& request) const {
    sqlite3_stmt* prepared = nullptr;
    Check(sqlite3_prepare_v2(connection_.get(), request.statement.c_str(), -1, &prepared, nullptr));
    const std::shared_ptr<sqlite3_stmt> statement(prepared, sqlite3_finalize);
    if (sqlite3_bind_parameter_count(prepared) > 0)
      Fail(kQuery, "the statement has a parameter, but there is no value for it");
    // The first step prepares anew if the schema has changed, so only then are the columns known.
    const bool runs = sqlite3_column_count(prepared) > 0 || !request.is_export;
    bool has_row = runs && Step(prepared);
    SourceColumns columns;
    for (int i = 0; i < sqlite3_column_count(prepared); ++i) {
      const char* type = sqlite3_column_decltype(prepared, i);
      const std::string declared = Lower(type != nullptr ? type : "");
      columns.push_back(
          SqliteColumn(sqlite3_column_name(prepared, i), declared, /*is_tagged=*/false));
    }
    return ReadRows(columns,
                    [this, statement, has_row, stored = std::string()](BatchBuilder& out) mutable {
                      if (!has_row) return false;
                      for (int i = 0; i < sqlite3_data_count(statement.get()); ++i)
                        out.Add(i, UntypedValueAt(statement.get(), i, stored));
                      has_row = Step(statement.get());
                      return true;
                    });
  }

 private:
  bool Step(sqlite3_stmt* statement) const { return Check(sqlite3_step(statement)) == SQLITE_ROW; }

  int Check(int code) const {
    if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE) return code;
    CheckInterrupt();
    Fail(db::KindOfSqliteCode(code, kQuery), "{}: {}", path_, sqlite3_errmsg(connection_.get()));
  }

  std::string path_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_{nullptr, sqlite3_close};
};

}  // namespace

Driver ConnectSqlite(const std::string& path) {
  return std::bind_front(&SqliteFile::Run, std::make_shared<SqliteFile>(path));
}

}  // namespace calve::input
