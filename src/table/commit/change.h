#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "catalog/catalog.h"
#include "format/manifest/manifest.h"

namespace calve::table {

using FileSet = std::set<std::string>;

struct RowCounts {
  int64_t given = 0;
  int64_t deleted = 0;
  // Only upserts and SQL's statements set these two.
  int64_t updated = 0;
  int64_t inserted = 0;
};

// What one step of a transaction does to a table.
struct Change {
  // The metadata updates, which create the table or change anything but its rows. It may be empty.
  Commit metadata_update;
  // The table with `metadata_update` applied.
  Table staged;
  // The data and delete files to add, which are already written. If a later attempt passes the same
  // pointer here or in `removed`, the manifests that were written for it are reused.
  std::shared_ptr<const DataFiles> added = std::make_shared<DataFiles>();
  // The IdentityOf each data or delete file to remove. `replaces_all` removes every existing file.
  std::shared_ptr<const FileSet> removed = std::make_shared<FileSet>();
  bool replaces_all = false;
  RowCounts counts;
  // More entries for the snapshot's summary.
  Properties summary;

  // Whether no row changes. The snapshot is then a "replace", and merges all small manifests too.
  bool compacts = false;
  // Older data sequence numbers for added files, by path, so that later deletes still apply.
  std::shared_ptr<const std::map<std::string, int64_t>> sequence_numbers;
};

// Applies the commit in memory only.
inline Table TableAfter(const Commit& commit, Table table) {
  if (commit.updates.empty()) return table;
  table.metadata = std::make_shared<TableMetadata>(Apply(table.metadata.get(), commit, 0));
  table.json = nullptr;
  return table;
}

// Returns a change with only these metadata updates. For a new table, `base.metadata` is nullptr.
inline Change ChangeBy(Commit metadata_update, const Table& base) {
  Table staged = TableAfter(metadata_update, base);
  return {.metadata_update = std::move(metadata_update), .staged = std::move(staged)};
}

}  // namespace calve::table
