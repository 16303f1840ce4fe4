#include <sqlite3.h>
#include <unistd.h>

#include <filesystem>
#include <mutex>

#include "base/fail.h"
#include "base/threads/interrupt.h"
#include "catalog/pointer/database.h"
#include "db/blocking.h"
#include "db/driver_message.h"
#include "storage/location.h"

namespace calve::catalog {
namespace {

class Sqlite : public Database {
 public:
  explicit Sqlite(std::string path) : path_(std::move(path)) {
    if (access(storage::Parent(path_).c_str(), F_OK) != 0)
      Fail(kInvalid, "the SQLite database {}: its directory does not exist", path_);
  }

  ~Sqlite() override {
    if (!is_set_up_) return;
    sqlite3_busy_handler(connection_.get(), nullptr, nullptr);
    TryToCleanUp([&] { SwitchJournal("persist", "delete"); });
  }

  Result Run(const std::string& statement, const Strings& parameters) override {
    const std::scoped_lock lock(mutex_);
    if (!is_set_up_) SetUp();
    return Execute(statement, parameters);
  }

  bool RunAllOrNone(const std::vector<Statement>& statements) override {
    const std::scoped_lock lock(mutex_);
    Run("BEGIN IMMEDIATE", {});
    // After a commit there is nothing to roll back.
    const std::unique_ptr<sqlite3, void (*)(sqlite3*)> undo(connection_.get(), [](sqlite3* open) {
      sqlite3_exec(open, "ROLLBACK", nullptr, nullptr, nullptr);
    });
    for (const auto& [text, parameters] : statements) {
      if (Run(text, parameters).changed == 0) return false;
    }
    Run("COMMIT", {});
    return true;
  }

  Strings ColumnsOf(const std::string& table) override {
    const std::scoped_lock lock(mutex_);
    // Opening it would create it.
    if (!is_set_up_ && access(path_.c_str(), F_OK) != 0) return {};
    return Run("SELECT name FROM pragma_table_info($1)", {table}).FirstColumn();
  }

 private:
  using Prepared = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;

  void SetUp() {
    prepared_.clear();
    sqlite3* connection = nullptr;
    const int code = sqlite3_open(path_.c_str(), &connection);
    connection_.reset(connection);
    Check(code);
    sqlite3_busy_handler(connection, db::WaitForSqliteLock, nullptr);
    // Without the extra sync, a power cut can bring back the journal and undo a commit.
    Execute("PRAGMA synchronous = EXTRA", {});
    // Creating and deleting a journal costs more than the commit, so it stays until we close.
    SwitchJournal("delete", "persist");
    is_set_up_ = true;
  }

  // Leaves other modes alone, as a write-ahead log is a setting of the file itself.
  void SwitchJournal(std::string_view from, std::string_view to) {
    if (Execute("PRAGMA journal_mode", {}).rows.at(0).at(0) == from)
      Execute(Format("PRAGMA journal_mode = {}", to), {});
  }

  sqlite3_stmt* Prepare(const std::string& statement) {
    constexpr size_t kMostKept = 100;
    if (const auto kept = prepared_.find(statement); kept != prepared_.end())
      return kept->second.get();
    if (prepared_.size() == kMostKept) prepared_.clear();
    sqlite3_stmt* prepared = nullptr;
    Check(sqlite3_prepare_v2(connection_.get(), statement.c_str(), -1, &prepared, nullptr));
    prepared_.try_emplace(statement, prepared, sqlite3_finalize);
    return prepared;
  }

  Result Execute(const std::string& statement, const Strings& parameters) {
    sqlite3_stmt* prepared = Prepare(statement);
    const Prepared in_use(prepared, sqlite3_reset);
    for (size_t i = 0; i < parameters.size(); ++i) {
      const int index = sqlite3_bind_parameter_index(prepared, Format("${}", i + 1).c_str());
      if (index > 0)
        Check(sqlite3_bind_text64(prepared, index, parameters[i].data(), parameters[i].size(),
                                  SQLITE_STATIC, SQLITE_UTF8));
    }
    Result result;
    while (Check(sqlite3_step(prepared)) == SQLITE_ROW) {
      Strings& row = result.rows.emplace_back();
      for (int i = 0; i < sqlite3_column_count(prepared); ++i) {
        const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(prepared, i));
        row.emplace_back(text != nullptr ? text : "");
      }
    }
    result.changed = sqlite3_changes(connection_.get());
    return result;
  }

  int Check(int code) const {
    if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE) return code;
    if (code == SQLITE_BUSY) CheckInterrupt();
    Fail(db::KindOfSqliteCode(code, kInvalid), "the SQLite database {}: {}", path_,
         sqlite3_errmsg(connection_.get()));
  }

  std::string path_;
  bool is_set_up_ = false;
  std::recursive_mutex mutex_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_{nullptr, sqlite3_close};
  std::map<std::string, Prepared> prepared_;
};

}  // namespace

std::string PathOfSqlite(const std::string& uri) {
  const size_t slashes = uri.find(":///");
  if (slashes == std::string::npos)
    Fail(kInvalid, "a SQLite database is written sqlite:///FILE, with three slashes, not {}", uri);
  std::string path = Split(uri.substr(slashes + 4), '?')[0];
  // SQLite would make a temporary one, and forget every commit.
  if (path.empty()) Fail(kInvalid, "{} names no file; write sqlite:///FILE", uri);
  // The process may change its directory before the file is opened.
  return path == ":memory:" ? path : std::filesystem::absolute(path).string();
}

std::unique_ptr<Database> OpenSqlite(const std::string& uri) {
  return std::make_unique<Sqlite>(PathOfSqlite(uri));
}

}  // namespace calve::catalog
