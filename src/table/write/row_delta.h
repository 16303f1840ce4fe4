#pragma once

#include "table/commit/change.h"
#include "table/write/file_rewriter.h"
#include "table/write/live_files.h"

namespace calve::table {

// Takes rows out of data files: whole files by metadata alone, and others by rewriting them or by
// writing deletes. It remembers its work, so that after a conflict only new files cost anything.
class RowRemover {
 public:
  // The positions of the task's live rows that go, or nothing if all of them do.
  using Finder = std::function<std::optional<files::Positions>(const ScanTask&, FileRewriter&)>;

  // Looks at the files of these paths, and adds to the change all that it has found so far. `find`
  // must give the same for a file that has not changed. `mode` is the table property that says
  // "copy-on-write" or "merge-on-read".
  void Remove(const LiveFiles& live, Strings paths, const Finder& find, std::string_view mode,
              Change& change);
  void RemoveWhere(const Filter& filter, bool case_sensitive, std::string_view branch,
                   Change& change);
  // Removes the rows of each partition that the change adds a file to.
  void RemovePartitions(std::string_view branch, Change& change);

 private:
  struct Outcome {
    DataFiles added;
    Strings removed;
    int64_t rows = 0;
    size_t order = 0;  // New files keep the order of those that they replace.
  };

  static Outcome Work(const ScanTask& task, const Finder& find, bool merges_on_read,
                      const Table& table, FileRewriter& files);

  void Gather(const std::shared_ptr<const DataFiles>& given);

  LiveFiles live_;
  std::set<std::string> partitions_;

  std::pair<int, bool> style_;  // The format version, and whether it merges on read.
  // By path, and only of the files that lose rows.
  std::map<std::string, Outcome> outcomes_;
  size_t found_ = 0;

  // All outcomes, after the files that the change had. `given_` is nullptr if they are out of date.
  std::shared_ptr<const DataFiles> given_;
  std::shared_ptr<const DataFiles> added_;
  std::shared_ptr<const FileSet> removed_;
  int64_t rows_ = 0;
};

}  // namespace calve::table
