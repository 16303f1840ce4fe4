#pragma once

#include "table/commit/transaction.h"
#include "table/write/live_files.h"

namespace calve::maintain {

// The files of a table's current snapshot.
struct Inventory {
  explicit Inventory(const Table& table);
  explicit Inventory(const table::LiveFiles& files);

  ManifestFiles manifests;
  std::vector<table::ScanTask> data;
  DataFiles deletes;
};

struct CompactionOptions {
  // So many small files in a partition are worth a rewrite.
  int fewest_files = 2;
  // For a table that is compacted again and again: a file is rewritten only into one with several
  // times its rows. So the rewrites of a row grow with the logarithm of the table's size.
  bool in_tiers = false;
  // More entries for the snapshot's summary.
  Properties summary;
  std::function<void()> on_conflict;
};

// What a compaction would do. With nothing in it, the table is healthy.
struct CompactionPlan {
  CompactionPlan(const Table& table, const Inventory& files);
  bool empty() const { return groups.empty() && spent_deletes.empty() && !merges_manifests; }

  // Each is from one partition, oldest first.
  std::vector<std::vector<table::ScanTask>> groups;
  // By IdentityOf: the delete files that apply to nothing afterwards.
  std::set<std::string> spent_deletes;
  bool merges_manifests = false;
};

// Rewrites small files and those with deletes, and merges manifests, in one snapshot of main.
table::CommitResult Compact(Catalog& catalog, const Table& table,
                            const CompactionOptions& options = {});

}  // namespace calve::maintain
