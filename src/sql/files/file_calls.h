#pragma once

#include <string>
#include <vector>

#include "input/file_table.h"

namespace calve::sql {

// Where a statement reads files: FROM 'orders.csv', or a call of read_csv, read_json, read_parquet
// or one of their other names.
struct FileCall {
  size_t begin;  // Byte offsets in the statement.
  size_t end;
  input::FileFormat format;
  // The table alias that DuckDB would give the call. It is empty if the statement gives one.
  std::string alias;
  // Each argument's name and SQL text. The first has no name, and gives the files.
  std::vector<std::pair<std::string, std::string>> arguments;
  bool is_query = false;  // Whether the call stands for a whole query, as after DESCRIBE.
};

std::vector<FileCall> FindFileCalls(const std::string& statement);

struct FileRequest {
  Strings patterns;
  input::FileOptions options;
};

// Runs a query in DuckDB, and returns the text of its only value.
using RunQuery = std::function<std::string(const std::string&)>;

// Evaluates the call's arguments. Fails for an option that calve does not have.
FileRequest RequestOf(const FileCall& call, const RunQuery& run);

}  // namespace calve::sql
