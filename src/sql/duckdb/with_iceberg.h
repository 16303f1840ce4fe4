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
  struct Adopted {
    std::function<Table()> load;
    Table table;
    std::atomic<bool> was_read = false;
    // Rows that fail it may be left out. DuckDB applies the query's own filter again.
    Expr filter;
    bool is_in_query = false;  // The last one.
    std::optional<TableFunction> function;

    BatchStream Read(const std::vector<size_t>& positions);
  };

  // `text` is the statement with its files put in.
  RowStream RunText(const std::string& statement, std::string text);
  std::shared_ptr<Storage> StorageFor(const std::string& location);
  // Of the last query's tables, unless another has a wall clock of that name.
  Fields ZonedNanoColumns() const;
  void RefuseChange(const std::string& statement);
  bool AdoptMissingTable(const QueryError& error, std::string& statement);
  std::string Adopt(Table table, std::function<Table()> load, const std::string& name,
                    const std::string& statement);
  void PushFiltersDown(const std::string& statement);

  bool has_database_file_;
  catalog::CatalogChoice choice_;
  std::function<std::shared_ptr<Catalog>()> catalog_;
  std::deque<Adopted> functions_;
  std::map<std::string, Table> earlier_reads_;  // By UUID.
  std::optional<QueryFiles> files_;             // Made after the database, and gone after it.
  bool has_copied_ = false;
  DuckDb database_;
};

}  // namespace calve::sql
