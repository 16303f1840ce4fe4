#pragma once

#include <cstdint>
#include <string>

#include "table/change.h"
#include "table/summary.h"

namespace calve {

// Writes the manifests and the manifest list of one snapshot, again for each attempt to commit it.
// It owns these files and the change's data files, and deletes them unless told to keep them.
class SnapshotBuilder {
 public:
  SnapshotBuilder(Runtime& runtime, std::string write_key, Properties extra_summary);
  SnapshotBuilder(const SnapshotBuilder&) = delete;
  SnapshotBuilder& operator=(const SnapshotBuilder&) = delete;
  ~SnapshotBuilder();

  int64_t snapshot_id() const { return snapshot_id_; }

  // Deletes what the last attempt wrote and this one cannot use. When it returns, all that the
  // snapshot refers to is durable.
  SnapshotPtr Build(const Change& change);
  // While the last attempt may have landed, nothing may be deleted.
  void SetMayHaveLanded(bool may_have_landed) { may_have_landed_ = may_have_landed; }

 private:
  class Rewriter;

  std::string NewLocation(const Table& table, std::string_view kind);
  void AdoptFiles(const Change& change);
  ManifestFiles CarryOver(const Change& change, const Snapshot& parent, FileCounts& removed);
  void Delete(Strings& locations);

  Runtime& runtime_;
  const std::string write_key_;
  const Properties extra_summary_;
  const int64_t snapshot_id_;
  const std::string uuid_;
  int file_count_ = 0;
  bool may_have_landed_ = false;

  std::shared_ptr<Storage> storage_;
  std::shared_ptr<const DataFiles> added_;
  ManifestFiles added_manifests_;
  Strings of_added_;    // The data files and their manifests.
  Strings of_attempt_;  // The manifest list, and manifests that depend on the parent.
};

}  // namespace calve
