#pragma once

#include <map>
#include <unordered_map>

#include "expr/bounds.h"
#include "table/read/plan.h"

// The two halves of planning: choosing the entries of a manifest, and finding their deletes.
namespace calve::table {

// Finds the delete files that apply to a data file, by the spec's rules of scope.
class DeleteIndex {
 public:
  struct Entry {
    int64_t sequence_number;
    std::shared_ptr<const DataFile> file;
  };
  using Entries = std::vector<Entry>;

  void Add(const Entries& entries, const TableMetadata& table);
  files::DeleteFiles For(const ScanTask& data) const;

 private:
  Entries global_;
  std::unordered_map<std::string, Entries> by_partition_;
  std::unordered_map<std::string, Entries> by_data_file_;
};

// Prunes manifests and their entries with a filter. Threads may share one.
class ManifestPlanner {
 public:
  ManifestPlanner(Table table, Expr filter);

  bool MayHaveMatches(const ManifestFile& manifest) const;
  // Calls `take` for each data file that may have matching rows; the task has no deletes yet. With
  // `only_added`, it skips the files that the manifest's own snapshot did not add.
  void ReadData(const ManifestFile& manifest, bool only_added,
                const std::function<void(ScanTask&&)>& take) const;
  // Returns the delete files whose partitions may have matching rows.
  DeleteIndex::Entries ReadDeletes(const ManifestFile& manifest) const;

 private:
  bool PartitionMayMatch(const DataFile& file, const PartitionSpec& spec) const;

  Table table_;
  Expr filter_;
  std::map<int, Expr> partition_filters_;  // By the id of their spec.
};

}  // namespace calve::table
