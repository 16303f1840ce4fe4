#pragma once

#include "table/commit/manifest_output.h"

namespace calve::table {

// Carries a parent's manifests over to a new snapshot: as they are, without the removed files, or
// merged. What it has read or written serves later attempts too, whose parents mostly have the
// same manifests.
class ManifestCarrier {
 public:
  struct Carried {
    ManifestFiles rewritten;
    ManifestFiles kept;
    FileCounts removed;
  };

  // Adds the partitions of the files that it removes, unless it has done so before.
  Carried Carry(const Change& change, const Snapshot& parent, int64_t snapshot_id,
                ManifestOutput& output, std::set<std::string>& partitions);

 private:
  // Some manifests, and those that take their place.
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

  // What the rewrites were made for.
  std::shared_ptr<const TableMetadata> table_;
  std::shared_ptr<const FileSet> removed_;
  bool replaces_all_ = false;

  std::vector<Rewrite> rewrites_;
  // The manifests that hold no removed file.
  std::set<std::string> untouched_;
};

// The most manifests of one kind that are small enough to be merged.
int64_t CountSmallManifests(const ManifestFiles& manifests, const TableMetadata& table);

}  // namespace calve::table
