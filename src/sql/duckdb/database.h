#pragma once

#include <atomic>
#include <exception>
#include <mutex>
#include <optional>
#include <string>

#include "base/properties.h"
#include "base/runtime.h"
#include "calve/error.h"
#include "columns/batch.h"
#include "sql/duckdb/c_api.h"

namespace calve::sql {

class QueryError : public Error {
 public:
  // Parses DuckDB's error, which is usually JSON, and shortens its message to one line.
  static QueryError From(const char* message);

  bool IsAboutNames() const {
    return category == "Catalog" || category == "Binder" || category == "Missing Extension";
  }

  std::string category;            // Such as "Parser" or "Catalog".
  std::optional<size_t> position;  // Where in the statement the mistake is.

 private:
  using Error::Error;
};

// An embedded database. It must outlive its streams, and only one may be open at a time.
class DuckDb {
 public:
  // Opens a database in memory, and attaches `file` read-only unless it is empty.
  DuckDb(const std::string& file, Runtime& runtime);

  duck::Handle connection() const { return connection_.get(); }
  bool packs_nested_booleans() const { return packs_nested_booleans_; }

  // Runs a short statement, and returns the text of its first row's last value.
  std::string Run(const std::string& statement);
  // Changes the settings, and returns their previous values.
  Properties Set(const Properties& settings);
  // Runs a statement on another thread. If it is not a query, the stream has no columns.
  RowStream Stream(const std::string& statement);
  // How much of the open stream is done, from 0 to 1, if that is known.
  std::optional<double> Progress() const;

  // A table function must stop once the consumer has abandoned the stream.
  bool IsAbandoned() const { return abandoned_; }
  // Keeps a table function's exception for Throw, since DuckDB passes on only its text.
  void RecordFailure(std::exception_ptr failure);
  // Throws the failure that was recorded, or else DuckDB's message.
  [[noreturn]] void Throw(const char* message);

 private:
  class OpenStream;

  duck::Owned<&duck::Api::close> database_;
  duck::Owned<&duck::Api::disconnect> connection_;
  bool packs_nested_booleans_ = false;
  std::atomic<bool> abandoned_ = false;
  std::mutex mutex_;
  std::exception_ptr failure_;
};

// Returns the settings that save memory and time while this query feeds an export.
Properties SettingsForExport(DuckDb& database, const std::string& query);

}  // namespace calve::sql
