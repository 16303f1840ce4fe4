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

  // This object must outlive the stream. Values that have no Iceberg type, such as intervals, are
  // cast to text.
  RowStream RunForDisplay(const std::string& statement);
  // `destination` holds the target table's columns, if the export adds to an existing table.
  RowStream RunForExport(const std::string& query, const Fields& destination);
  DuckDb& database() { return database_; }

  // Returns the earliest version of the table with this UUID that the script has read, or nullptr.
  // Refresh forgets the reads that RememberReads has not kept.
  const Table* FindRead(const std::string& uuid) const;
  // Keeps the reads so far until an export writes their table, since DuckDB may still hold their
  // rows in a table of its own.
  void RememberReads();
  // Lets views and macros see what has been committed since they were made.
  void Refresh(const std::string& written_uuid);

 private:
  // A table that a statement has named.
  struct BoundTable {
    std::function<Table()> load;
    Table table;
    std::atomic<bool> was_read = false;
    // The scan may skip rows that fail this filter. DuckDB applies the query's own filter again.
    Expr filter;
    bool is_in_query = false;  // Whether the latest query reads the table.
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
  // Returns the timestamptz_ns columns of the latest query's tables, except those whose name a
  // timestamp_ns column has too.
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
  std::optional<QueryFiles> files_;             // Built after `database_`, and must outlive it.
  bool has_copied_ = false;
  DuckDb database_;
};

}  // namespace calve::sql
