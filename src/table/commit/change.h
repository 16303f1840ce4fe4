#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "table/read/plan.h"

namespace calve::table {

using FileSet = std::set<std::string>;

struct RowCounts {
  int64_t given = 0;
  int64_t deleted = 0;
  // Of an upsert.
  int64_t updated = 0;
  int64_t inserted = 0;
};

// What one write does to a table.
struct Change {
  // Creates the table, or changes anything but its rows. It may be empty.
  Commit definition;
  // The table as the definition leaves it.
  Table staged;
  // Data and delete files, already written. Attempts that share this list, or the next, share the
  // manifests that are made of it too.
  std::shared_ptr<const DataFiles> added = std::make_shared<DataFiles>();
  // By IdentityOf.
  std::shared_ptr<const FileSet> removed = std::make_shared<FileSet>();
  bool replaces_all = false;
  RowCounts counts;
  // More entries for the snapshot's summary.
  Properties summary;

  // Whether it only rearranges the rows that there are. It then merges all small manifests too.
  bool compacts = false;
  // The added files that keep an older sequence number, so that later deletes still hit them.
  std::shared_ptr<const std::map<std::string, int64_t>> sequence_numbers;
};

// The change that a commit makes to `base`, whose metadata is nullptr if the table is new.
Change ChangeBy(Commit definition, const Table& base);
// What the table would be. Nothing is stored.
Table TableAfter(const Commit& commit, Table table);

// Equal for tasks that give the same rows, with the same lineage.
std::string IdentityOf(const ScanTask& task);

}  // namespace calve::table
