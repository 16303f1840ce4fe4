#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>

#include "base/file.h"
#include "sql/files/select_list.h"

namespace calve::sql {

// The nearest type that DuckDB holds without loss.
Type TypeInDuckDb(Type type);

// The CSV, JSON and Parquet files that a script's statements read. DuckDB's own readers guess types
// from a sample, so each call of one is replaced by a table function over calve's.
class QueryFiles {
 public:
  // `storage` returns the Storage that reads a location.
  QueryFiles(RunQuery run, std::function<std::shared_ptr<Storage>(const std::string&)> storage,
             Runtime& runtime)
      : run_(std::move(run)), storage_(std::move(storage)), runtime_(runtime) {}

  // The files of the call `calve_scan(number)`.
  const input::FileTable& TableOf(size_t number) { return Open(entries_.at(number)); }

  // Returns the statement with table functions in place of its files. The functions last as long as
  // this object. A file's column gets the type of the `destination` that has its name, if it fits.
  std::string ReplaceFiles(const std::string& statement, const Fields& destination = {});
  // Runs an export's query with `run`, or without DuckDB if the query only selects columns of
  // files. `destination` holds the target table's columns, if the export adds to one. `zoned`
  // returns the timestamptz_ns columns of the tables that the query has read.
  RowStream Export(const std::string& query, const Fields& destination,
                   const std::function<RowStream(const std::string&)>& run,
                   const std::function<Fields()>& zoned);
  // Makes views open their files again, since a statement may have rewritten them.
  void CloseFiles();

 private:
  struct Entry {
    FileRequest request;
    std::optional<input::FileTable> table;
  };

  const input::FileTable& Open(Entry& entry);
  std::string ReplaceCalls(std::string statement, const std::vector<FileCall>& calls,
                           const std::function<const Field*(const std::string&)>& destination);
  // Returns the statement with copies in place of the pipes that DuckDB itself will read.
  std::string ReplacePipes(std::string statement);
  // Returns the path of a pipe's copy, or `path` itself if it is not a pipe.
  std::string PathFor(const std::string& path);

  RunQuery run_;
  std::function<std::shared_ptr<Storage>(const std::string&)> storage_;
  Runtime& runtime_;
  // A file is read once for its types and again for its rows, so a pipe is copied first.
  std::map<std::string, File> pipe_copies_;
  std::deque<Entry> entries_;
};

}  // namespace calve::sql
