#pragma once

#include "table/plan.h"
#include "table/transaction.h"

namespace calve {

// The files of a table's current snapshot.
struct Inventory {
  explicit Inventory(const Table& table);

  ManifestFiles manifests;
  std::vector<ScanTask> data;
  DataFiles deletes;
};

// What a compaction would do. With nothing in it, the table is healthy.
struct CompactionPlan {
  // `fewest_files` small ones in a partition are worth a rewrite.
  CompactionPlan(const Table& table, const Inventory& files, int fewest_files = 2);
  bool empty() const { return groups.empty() && spent_deletes.empty() && !merges_manifests; }

  // Each is from one partition, oldest first.
  std::vector<std::vector<ScanTask>> groups;
  // By IdentityOf: the delete files that apply to nothing afterwards.
  std::set<std::string> spent_deletes;
  bool merges_manifests = false;
};

// Rewrites small files and those with deletes, and merges manifests, in one snapshot of main.
CommitResult Compact(Catalog& catalog, const Table& table, int fewest_files = 2);

}  // namespace calve
