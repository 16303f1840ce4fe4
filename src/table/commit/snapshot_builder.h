#pragma once

#include <cstdint>
#include <string>

#include "table/commit/manifest_rewriter.h"
#include "table/commit/new_files.h"
#include "table/commit/progress.h"

namespace calve::table {

struct SnapshotOptions {
  // An idempotency key: a write whose key the table already has is skipped.
  std::string write_key;
  // More entries for the snapshot's summary.
  Properties summary;
  std::string branch{kMainBranch};
  // Set by a writer that must recognize its writes even after their snapshots have expired.
  std::optional<Progress> progress;
  // If set, the snapshot is a child of the branch's head, but the branch stays where it is.
  bool is_staged = false;
};

// Writes the manifests and the manifest list of one snapshot, again for each attempt to commit it.
class SnapshotBuilder {
 public:
  SnapshotBuilder(Runtime& runtime, SnapshotOptions options);

  const SnapshotOptions& options() const { return options_; }
  int64_t snapshot_id() const { return snapshot_id_; }

  // Whether the change has anything that a snapshot records.
  bool IsNeededFor(const Change& change) const;
  // Returns the commit that adds the snapshot to the staged table, and moves the branch to it.
  Commit Build(const Change& change);
  // Appends the sets of new files that the last built snapshot refers to.
  void ListFiles(FileSets& sets) const { sets.insert(sets.end(), {added_.paths, attempt_files_}); }

 private:
  struct Added {
    std::shared_ptr<const DataFiles> files;
    ManifestFiles manifests;
    FileCounts counts;
    std::shared_ptr<const FileSet> paths;  // The paths of `files` and of `manifests`.
  };

  void WriteAdded(const Change& change, ManifestOutput& output);
  SnapshotPtr WriteSnapshot(const Change& change);

  Runtime& runtime_;
  SnapshotOptions options_;
  const int64_t snapshot_id_;
  const std::string uuid_;
  int file_count_ = 0;

  bool is_writing_ = false;
  Added added_;
  ManifestRewriter rewriter_;
  // The partitions that any attempt has changed, by KeyOf.
  std::set<std::string> partitions_;
  // The files that depend on the parent: the manifest list and the rewritten manifests.
  std::shared_ptr<const FileSet> attempt_files_;
};

}  // namespace calve::table
