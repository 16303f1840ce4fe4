#pragma once

#include <unordered_set>

#include "table/read/manifest_planner.h"

namespace calve::table {

// The files at the head of a branch that may hold matching rows, without their statistics. It
// follows the table from one attempt to commit to the next, and reads only the manifests that are
// new. So the work after a conflict depends on what the rival changed, not on the table's size.
class LiveFiles {
 public:
  LiveFiles() = default;
  // It points into itself, so it can only be moved.
  LiveFiles(LiveFiles&&) = default;
  LiveFiles& operator=(LiveFiles&&) = default;

  // `filter` may differ from the last only if the table's columns do.
  void Update(const Table& table, std::string_view branch, const Expr& filter);

  // The paths of the data files that have come or gone, or whose rows have changed, since the last
  // call of MarkSeen. An attempt that fails on its way does not call that.
  const Strings& changed() const { return changed_; }
  void MarkSeen();

  // nullptr if it is not among them. It lasts until the next Update.
  const ScanTask* Find(std::string_view path) const;
  // These take as long as the table is large.
  std::vector<ScanTask> AllData() const;
  DataFiles AllDeletes() const;
  // All of the head's, whatever the filter.
  const ManifestFiles& manifests() const { return manifests_; }

 private:
  struct Contents {
    std::vector<ScanTask> data;
    DeleteIndex::Entries deletes;
  };
  using ByManifest = std::map<std::string, Contents>;

  void NoteChange(const std::string& path);
  void IndexDeletes(const TableMetadata& table);

  Fields columns_;
  ManifestFiles manifests_;
  ByManifest contents_;
  DeleteIndex deletes_;
  std::unordered_map<std::string_view, ScanTask*> by_path_;
  Strings changed_;
  std::unordered_set<std::string> is_changed_;
};

}  // namespace calve::table
