#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>

#include "sql/duckdb/pipe_copies.h"
#include "sql/duckdb/select_list.h"
#include "sql/duckdb/table_function.h"

namespace calve::sql {

// The CSV, JSON and Parquet files that a script's statements read. DuckDB's own readers guess types
// from a sample, so each call of one is replaced by a table function over calve's.
class QueryFiles {
 public:
  // `storage` gives the one for a location.
  QueryFiles(DuckDb& database, std::function<std::shared_ptr<Storage>(const std::string&)> storage,
             Runtime& runtime)
      : database_(database), storage_(std::move(storage)), runtime_(runtime) {}

  // The statement as DuckDB is to run it. What it reads lasts as long as this object.
  std::string PutInto(const std::string& statement);
  // Runs an export's query through `run`, or without it if the query only selects columns.
  // `destination` are the columns of the table that the rows are added to, if any. `zoned` gives
  // the timestamptz_ns columns of the tables that the query has read.
  RowStream Export(const std::string& query, const Fields& destination,
                   const std::function<RowStream(const std::string&)>& run,
                   const std::function<Fields()>& zoned);
  // Has views look at their files again, which a statement may have written.
  void Forget();

 private:
  struct Entry {
    FileRequest request;
    std::optional<input::FileTable> table;
    std::optional<TableFunction> function;
  };

  const input::FileTable& Open(Entry& entry);
  std::string PutInto(std::string statement, const std::vector<FileCall>& calls,
                      const std::function<const Field*(const std::string&)>& destination);

  DuckDb& database_;
  std::function<std::shared_ptr<Storage>(const std::string&)> storage_;
  Runtime& runtime_;
  PipeCopies pipes_;
  std::deque<Entry> entries_;
};

}  // namespace calve::sql
