#pragma once

#include <string>
#include <vector>

#include "input/file_table.h"
#include "sql/duckdb/database.h"

namespace calve::sql {

// Where a statement reads files: FROM 'orders.csv', or a call of read_csv, read_json, read_parquet
// or one of their other names.
struct FileCall {
  size_t begin;  // In the statement.
  size_t end;
  input::FileFormat format;
  // The name that DuckDB would give it, unless the statement gives it one.
  std::string alias;
  // As SQL. The first has no name, and gives the files.
  std::vector<std::pair<std::string, std::string>> arguments;
  bool is_query = false;  // It stands for all its rows, as after DESCRIBE.
};

std::vector<FileCall> FindFileCalls(const std::string& statement);

struct FileRequest {
  Strings patterns;
  input::FileOptions options;
};

// Has DuckDB work out the arguments. Fails for an option that calve does not have.
FileRequest RequestOf(const FileCall& call, DuckDb& database);

}  // namespace calve::sql
