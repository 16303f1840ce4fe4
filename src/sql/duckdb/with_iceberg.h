#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <string>

#include "catalog/open.h"
#include "expr/expression.h"
#include "sql/duckdb/query_files.h"

namespace calve::sql {

// Runs queries on DuckDB, where they can also name a catalog's Iceberg tables, and files.
class DuckDbWithIceberg {
 public:
  // `catalog` is opened only if a query names a table that DuckDB does not have.
  DuckDbWithIceberg(const std::string& database_file, catalog::CatalogChoice choice,
                    std::function<std::shared_ptr<Catalog>()> catalog);

  // This object must outlive the stream. What Iceberg has no type for, such as an interval, comes
  // as DuckDB's text.
  RowStream RunForDisplay(const std::string& statement);
  // For an export. `destination` are the columns of the table that the rows are added to.
  RowStream RunForExport(const std::string& query, const Fields& destination);
  DuckDb& database() { return database_; }

  // The first version of the table with this UUID that queries have read since the last Refresh,
  // or nullptr.
  const Table* FindRead(const std::string& uuid) const;
  // Makes the reads so far outlast each Refresh but that for their table, as DuckDB may hold their
  // rows.
  void RememberReads();
  // Lets views and macros see what has been committed since they were made.
  void Refresh(const std::string& written_uuid);

 private:
  // A table that a statement has named.
  struct BoundTable {
    std::function<Table()> load;
    Table table;
    std::atomic<bool> was_read = false;
    // Rows that fail it may be left out. DuckDB applies the query's own filter again.
    Expr filter;
    bool is_in_query = false;  // The last one.
    std::optional<TableFunction> function;

    BatchStream Read(const std::vector<size_t>& positions);
  };

  // A statement with views in the place of its Iceberg tables.
  struct Resolved {
    std::string as_written;
    std::string text;
    std::optional<TableName> missing;  // The first table that the catalog lacks too.
  };

  // `text` is the statement with table functions in the place of its files.
  Resolved Resolve(const std::string& as_written, const std::string& text);
  RowStream Run(const Resolved& resolved);
  std::shared_ptr<Storage> StorageFor(const std::string& location);
  // Of the last query's tables, unless another has a wall clock of that name.
  Fields ZonedNanoColumns() const;
  void RefuseChange(const std::string& statement);
  std::string AddView(Table table, std::function<Table()> load, const std::string& name,
                      const std::string& statement);
  void PushFiltersDown(const std::string& statement);

  bool has_database_file_;
  catalog::CatalogChoice choice_;
  std::function<std::shared_ptr<Catalog>()> catalog_;
  std::deque<BoundTable> tables_;
  std::map<std::string, Table> earlier_reads_;  // By UUID.
  std::optional<QueryFiles> files_;             // Made after the database, and gone after it.
  bool has_copied_ = false;
  DuckDb database_;
};

}  // namespace calve::sql
