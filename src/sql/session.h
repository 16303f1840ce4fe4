#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "input/database/source.h"
#include "sql/engine.h"
#include "sql/statement.h"

// Runs SQL scripts. The *source* is the database that runs the statements: the *engine*, which is
// an embedded DuckDB that also has the catalog's tables and can read files, or one of
// input/database. An *export*, `EXPORT TO PARQUET (parameters) AS query`, writes a query's rows to
// an Iceberg table.
//
// A Session runs the statements that statement.h has parsed, each in a CatalogTransaction, and runs
// them again after a conflict. export_parameters.h interprets an export, definitions.h runs CREATE
// and DROP, and row_changes.h writes what INSERT, UPDATE, DELETE and MERGE have found. duckdb/ is
// the engine, a module of its own behind engine.h; start at duckdb/engine.cc. files/ makes the
// engine read files with calve's own readers.
//
// To add an export parameter, list its name in export_parameters.cc and read it in SetParameter. To
// add an option of read_csv or its relatives, add a row to a table in files/file_options.cc.
namespace calve::sql {

struct SqlOptions {
  // A DuckDB file, or anything that input::OpenSource accepts. If empty, DuckDB runs in memory.
  std::string source;
  catalog::CatalogChoice catalog;
  // If set, this catalog is used, and `catalog` only supplies its name and properties.
  std::shared_ptr<Catalog> open_catalog;
  // Called during an export with the rows so far and, if known, the fraction that is done.
  std::function<void(int64_t rows, std::optional<double> done)> progress;
  Arguments arguments;
  // Whether a transaction may stay open from one script to the next, as at a prompt.
  bool is_interactive = false;
};

// Its statements share a catalog and a connection, each opened on first use.
class Session {
 public:
  explicit Session(SqlOptions options);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  // Runs a script's statements in order, and stops at the first that fails. `take` is called with
  // their results, and must read the rows before it returns. The last statement's result is
  // returned instead, without columns if it has none. Its stream must be gone before the session is
  // used again.
  TypedRows Run(std::string_view script, const TakeRows& take);

  bool is_in_transaction() const { return transaction_.is_explicit; }
  std::shared_ptr<Catalog> catalog();

 private:
  void Connect();
  TypedRows RunStatement(const Statement& statement, std::string_view script);
  TypedRows RunQuery(const Query& query);
  TypedRows RunExport(const Export& statement);
  TypedRows Write(const catalog::TableAddress& target, const std::string& query,
                  const Strings& names, table::WriteOptions options, const Properties& parameters,
                  const std::string& count_name);
  RowStream WithProgress(RowStream rows);
  void RefuseOlderCopy(const Table& base);
  void ForgetCopiesOfChanged();
  void EndTransaction(bool commits);

  const SqlOptions options_;
  std::shared_ptr<Catalog> catalog_;
  input::Source source_;
  CatalogTransaction transaction_;
  std::unique_ptr<Engine> engine_;
  bool has_failed_ = false;  // Within the open transaction.
  // For each table that DuckDB may hold rows of, by its UUID, the snapshot that those came from.
  std::map<std::string, int64_t> copied_;
};

}  // namespace calve::sql
