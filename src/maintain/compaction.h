#pragma once

#include "table/commit/transaction.h"
#include "table/read/plan.h"

namespace calve::maintain {

// The files of a table's current snapshot.
struct CurrentFiles {
  ManifestFiles manifests;
  std::vector<table::ScanTask> data;
  DataFiles deletes;
};
CurrentFiles CurrentFilesOf(const Table& table);

struct CompactionOptions {
  // The fewest small files in a partition that are worth a rewrite.
  int fewest_files = 2;
  // For tables that are compacted often: a file is rewritten only into one with several times its
  // rows, so the number of times that a row is rewritten is logarithmic in the table's size.
  bool in_tiers = false;
  // For a table whose writer deletes rows all the time, and keeps its identifier fields unique. A
  // file is rewritten for its deletes only once they are many. Rows that are deleted during a
  // rewrite are deleted from its output too, where otherwise the rewrite would be lost.
  bool is_mirror = false;
  // More entries for the snapshot's summary.
  Properties summary;
  std::function<void()> on_conflict;
};

// What a compaction would do. An empty plan means that the table needs none.
struct CompactionPlan {
  CompactionPlan(const Table& table, const CurrentFiles& files);
  bool empty() const { return groups.empty() && dangling_deletes.empty() && !merges_manifests; }

  // Each group holds files of one partition, oldest first, that are rewritten together.
  std::vector<std::vector<table::ScanTask>> groups;
  // The IdentityOf of each delete file that applies to no data file after the rewrite.
  std::set<std::string> dangling_deletes;
  bool merges_manifests = false;
};

// Rewrites small files and those with deletes, and merges manifests, in one snapshot of main.
table::CommitResult Compact(Catalog& catalog, const Table& table,
                            const CompactionOptions& options = {});

}  // namespace calve::maintain
