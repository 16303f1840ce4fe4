#pragma once

#include <unordered_set>

#include "table/read/manifest_planner.h"

namespace calve::table {

// The files at the head of a branch that may hold matching rows, without their statistics. Each
// attempt to commit updates it, which reads only the manifests that are new. So the work after a
// conflict depends on what the other writer changed, not on the table's size.
class LiveFiles {
 public:
  LiveFiles() = default;
  // It points into itself, so it can only be moved.
  LiveFiles(LiveFiles&&) = default;
  LiveFiles& operator=(LiveFiles&&) = default;

  // Moves to the branch's head. `filter` may differ from the last only if the table's columns do.
  void Update(const Table& table, std::string_view branch, const Expr& filter);

  // The paths of the data files that were added or removed, or whose rows have changed, since the
  // last MarkSeen. Call that only once they are dealt with, so that a failed attempt loses none.
  const Strings& changed() const { return changed_; }
  void MarkSeen();

  // Returns the task for a data file, or nullptr. The pointer is valid until the next Update.
  const ScanTask* Find(std::string_view path) const;
  // These two copy every entry, so their cost grows with the table.
  std::vector<ScanTask> AllData() const;
  DataFiles AllDeletes() const;
  // All manifests of the branch's head, including those that the filter prunes.
  const ManifestFiles& manifests() const { return manifests_; }

 private:
  struct Contents {
    std::vector<ScanTask> data;
    DeleteIndex::Entries deletes;
  };
  using ByManifest = std::map<std::string, Contents>;

  void MarkChanged(const std::string& path);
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
