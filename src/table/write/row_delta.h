#pragma once

#include "table/commit/change.h"
#include "table/write/file_rewriter.h"
#include "table/write/live_files.h"

namespace calve::table {

// Rows to add to a branch and rows to remove from it, as one change. Appends, deletes, overwrites
// and upserts differ only in what they put into it.
//
// A data file that loses all its rows is dropped from the manifests. One that loses some is
// rewritten (copy-on-write) or gets a delete file (merge-on-read). The delta keeps that work from
// one attempt to commit to the next, so after a conflict only the files that changed cost anything.
class RowDelta {
 public:
  // The positions of the task's live rows that are to go, or nullopt for all of them.
  using Finder = std::function<std::optional<files::Positions>(const ScanTask&, FileRewriter&)>;

  // Starts over with the rows of these new data files to add, and none to remove.
  void Reset(DataFiles rows_to_add);
  // Adds these files too, and keeps the rows that it was to remove.
  void Add(DataFiles more);
  const DataFiles& rows_to_add() const { return *rows_to_add_; }

  // These two are called in each attempt, with the table as it is then.
  void RemoveWhere(const Table& table, std::string_view branch, const Expr& filter);
  // Removes the rows of each partition that it adds a file to.
  void RemovePartitions(const Table& table, std::string_view branch);

  // To remove rows by any other rule, update `live()` and call Remove. It asks `find` about the
  // data files at `paths`, and keeps its earlier answers for all other files. `mode_property` is
  // the table property that chooses copy-on-write or merge-on-read.
  LiveFiles& live() { return live_; }
  void Remove(const Table& table, Strings paths, const Finder& find,
              std::string_view mode_property);

  // The same for a caller that has planned the tasks itself, and knows that they still hold.
  void Remove(const Table& table, const std::vector<ScanTask>& tasks, const Finder& find,
              std::string_view mode_property);

  // Sets the files that the change adds and removes, and counts the deleted rows.
  void ApplyTo(Change& change);

 private:
  // What it takes to remove rows from one data file.
  struct Removal {
    DataFiles added;
    Strings removed;  // By IdentityOf.
    int64_t rows = 0;
    size_t order = 0;  // New files keep the order of the files that they replace.
  };

  static Removal RemoveFrom(const ScanTask& task, const Finder& find, bool merges_on_read,
                            const Table& table, FileRewriter& files);
  // `tasks` has one for each path, or nullptr if the file has left the table.
  void RemoveFromEach(const Table& table, const Strings& paths,
                      const std::vector<const ScanTask*>& tasks, const Finder& find,
                      bool merges_on_read);
  void RemoveFromChanged(const Table& table, std::string_view branch, const Expr& filter,
                         const Finder& find);
  void Gather();

  LiveFiles live_;
  std::shared_ptr<const DataFiles> rows_to_add_ = std::make_shared<DataFiles>();
  std::set<std::string> partitions_;         // Of `rows_to_add_`, by KeyOf.
  std::pair<int, bool> style_;               // The format version, and whether it merges on read.
  std::map<std::string, Removal> removals_;  // By the path of each file that loses rows.
  size_t next_order_ = 0;

  // The sum of the above, shared between attempts. `added_` is nullptr if it is out of date.
  std::shared_ptr<const DataFiles> added_;
  std::shared_ptr<const FileSet> removed_;
  int64_t deleted_rows_ = 0;
};

}  // namespace calve::table
