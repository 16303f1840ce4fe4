#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "columns/typed_rows.h"
#include "sql/catalog_transaction.h"

namespace calve::sql {

// A statement that DuckDB has refused or broken off.
class QueryError : public Error {
 public:
  QueryError(ErrorKind kind, const std::string& message, std::string category,
             std::optional<size_t> position)
      : Error(kind, message), category(std::move(category)), position(position) {}

  std::string category;            // Such as "Parser" or "Catalog".
  std::optional<size_t> position;  // Where in the statement the mistake is.
};

// Values and rows that a program gives to its statements.
struct Arguments {
  // One row. A column is named like its parameter: "1" for $1 and the first ?, or "day" for $day.
  RowStream parameters;
  // Returns the rows for a name that is no table, if it has any. Only the caller's thread asks.
  std::function<std::optional<RowStream>(const std::string& name)> find_rows;
};

struct EngineOptions {
  std::string database_file;  // Attached read-only, unless it is empty.
  catalog::CatalogChoice choice;
  // Opens the session's catalog. It is called only if a statement names one of its tables.
  std::function<std::shared_ptr<Catalog>()> catalog;
  // Through this the engine loads and changes tables. It commits nothing itself.
  CatalogTransaction& transaction;
  Arguments arguments;
};

// The embedded DuckDB, in which a statement can also name a catalog's tables and views, and files.
// It must outlive its streams, and only one of them may be open at a time.
class Engine {
 public:
  virtual ~Engine() = default;

  // The result has no columns if there is none. A change to a table is added to the transaction,
  // and its counts are final once that has been committed. Values that have no Iceberg type become
  // text.
  virtual TypedRows Run(const std::string& statement) = 0;
  // `destination` holds the target table's columns, if the export adds to an existing table.
  virtual RowStream Export(const std::string& query, const Fields& destination) = 0;
  // Changes the settings to those that save memory and time while this query feeds an export.
  // Returns what undoes that, or nullptr if it has changed none.
  virtual std::function<void()> TuneForExport(const std::string& query) = 0;
  // How much of the open stream is done, from 0 to 1, if that is known.
  virtual std::optional<double> Progress() const = 0;

  // These two tell what a name in CREATE or DROP stands for. They return nullopt for DuckDB's own.
  virtual std::optional<TableName> TableNameOf(const Strings& path) = 0;
  virtual std::optional<Namespace> NamespaceOf(const Strings& path, bool is_new) = 0;
  // Returns the columns of a list such as "(id BIGINT PRIMARY KEY)", and sets `key`.
  virtual Fields ColumnsOf(const std::string& list, int format_version, Strings& key) = 0;
  // Returns the view that has this query. Fails if the query reads anything but the catalog.
  virtual catalog::View DefineView(const TableName& name, const std::string& query) = 0;
  // Fails if the open transaction is read-only, or has changed a database that ATTACH opened.
  virtual void CheckCommit() = 0;
};

std::unique_ptr<Engine> OpenEngine(const EngineOptions& options);

}  // namespace calve::sql
