#pragma once

#include <atomic>
#include <duckdb/main/client_context.hpp>
#include <duckdb/main/connection.hpp>
#include <duckdb/main/database.hpp>
#include <exception>
#include <mutex>

#include "base/threads/interrupt.h"
#include "sql/engine.h"

namespace calve::sql {

namespace duck = duckdb;

// The name under which DuckDB has the session's catalog.
constexpr const char* kCatalogName = "iceberg";

// Turns DuckDB's error into one line, without its advice.
QueryError ToQueryError(const duck::ErrorData& error);

// A connection to an embedded database. It must outlive its streams.
class Database {
 public:
  // The database is in memory. If it is a new one, it is given to `extend`.
  Database(Runtime& runtime, void (*extend)(duck::DatabaseInstance&));
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database();

  duck::ClientContext& context() const { return *connection_->context; }

  // Opens a DuckDB file read-only, and makes it the current database.
  void Attach(const std::string& file);
  // DuckDB expands some statements, such as PIVOT, into several.
  duck::vector<duck::unique_ptr<duck::SQLStatement>> Parse(const std::string& text);
  // Runs a short statement, and returns the text of its first row's last value.
  std::string Run(const std::string& statement);
  // Changes the settings, and returns their previous values.
  Properties Set(const Properties& settings);
  // Runs a statement on another thread. If it is not a query, the stream has no columns. With
  // `is_for_display`, a column that has no Iceberg type becomes text.
  RowStream Stream(const duck::SQLStatement& statement, bool is_for_display);
  // Start plans a statement, and Finish runs what is left of it. Both throw only calve's errors.
  duck::unique_ptr<duck::PendingQueryResult> Start(const duck::SQLStatement& statement);
  duck::unique_ptr<duck::QueryResult> Finish(duck::PendingQueryResult& pending);
  // Throws the failure that Guard has kept, or else DuckDB's.
  [[noreturn]] void Throw(const duck::ErrorData& error);
  // Runs `work`, which may look at DuckDB's catalogs, and throws only calve's errors.
  void InTransaction(const std::function<void()>& work);

  // Runs calve's side of a call from DuckDB. DuckDB passes on only the text of an exception, so the
  // exception is kept, to be thrown in place of DuckDB's.
  template <class Work>
  auto Guard(const Work& work) {
    try {
      const InterruptScope scope([this] {
        if (abandoned_) Fail(kInterrupted, "the query was abandoned");
      });
      return work();
    } catch (const Error&) {
      const std::scoped_lock lock(mutex_);
      if (!abandoned_ && !failure_) failure_ = std::current_exception();
      throw;
    }
  }

  // Keeps the database from serving a later session, to which a setting or a table would pass.
  void MarkChanged() { is_reusable_ = false; }

  // The values of $1 or $name.
  duck::case_insensitive_map_t<duck::BoundParameterData> parameters;

 private:
  class OpenStream;
  struct Instance;

  // Starting a database takes longer than a small query, so one is kept for the next session.
  static std::atomic<Instance*> idle_instance;

  std::unique_ptr<Instance> instance_;
  std::unique_ptr<duck::Connection> connection_;
  std::atomic<bool> is_reusable_ = true;
  std::atomic<bool> abandoned_ = false;
  std::mutex mutex_;
  std::exception_ptr failure_;
};

// Returns the settings that save memory and time while this query feeds an export.
Properties SettingsForExport(Database& database, const std::string& query);

}  // namespace calve::sql
