#pragma once

#include "table/commit/manifest_output.h"

namespace calve::table {

struct InheritedManifests {
  ManifestFiles rewritten;
  ManifestFiles kept;
  FileCounts removed;
};

// Turns a parent snapshot's manifests into those of a new one: each is kept, rewritten without the
// removed files, or merged with other small ones. Later attempts reuse what it has read and
// written, since their parents have mostly the same manifests.
class ManifestRewriter {
 public:
  // Also adds to `partitions` those of the removed files, except where an earlier call has done so.
  InheritedManifests FilterAndMerge(const Change& change, const Snapshot& parent,
                                    int64_t snapshot_id, ManifestOutput& output,
                                    std::set<std::string>& partitions);

 private:
  // A group of the parent's manifests, and the new manifests that replace them.
  struct Rewrite {
    Strings inputs;  // By IdentityOf.
    ManifestFiles outputs;
    Strings removed;
    FileCounts counts;
  };

  void DropOutdated(const Change& change, const ManifestFiles& manifests);
  void RewriteRest(const Change& change, const ManifestFiles& manifests, int64_t snapshot_id,
                   ManifestOutput& output, std::set<std::string>& partitions);
  bool HasRemovedAll() const;

  // These three describe the change that `rewrites_` were made for.
  std::shared_ptr<const TableMetadata> table_;
  std::shared_ptr<const FileSet> removed_;
  bool replaces_all_ = false;

  std::vector<Rewrite> rewrites_;
  // The IdentityOf each manifest that is known to need no rewrite.
  std::set<std::string> untouched_;
};

// Counts the manifests that are small enough to merge, for the ManifestKind that has the most.
int64_t CountSmallManifests(const ManifestFiles& manifests, const TableMetadata& table);

}  // namespace calve::table
