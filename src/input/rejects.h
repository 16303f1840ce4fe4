#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "catalog/catalog.h"
#include "columns/spill.h"
#include "table/commit/progress.h"

namespace calve::input {

// The table properties and snapshot summary entries by which a writer later recognises its own
// work. They go to both the table and its rejects table.
struct Provenance {
  Properties of_new_table;
  Properties of_snapshot;
};

// A row that lost a value or a field on its way into the table.
struct Reject {
  std::string row;  // The whole row, as JSON.
  std::string reason;
};

// The name of the table, in the same namespace, that keeps the rejects of `table`.
TableName RejectsTableOf(const TableName& table);
// Returns nothing if the rejects table is missing, or if calve did not make the table of that name.
std::optional<Table> FindRejectsTable(Catalog& catalog, const TableName& table);

// The rejects of one append. They wait in a temporary file, so that a refused batch stores none.
class Rejects {
 public:
  void Add(const std::vector<Reject>& rejects);
  void Clear();
  int64_t size() const { return size_; }

  // Both functions below are durable on return, and skip rows that an earlier attempt has stored.
  // KeepInFile appends the rows to a file as JSON Lines, without the reasons.
  void KeepInFile(const std::string& path);
  // Appends the rows to the table that RejectsTableOf names, and creates that if it is missing.
  void KeepInTable(Catalog& catalog, const TableName& table, const std::string& write_key,
                   const Provenance& provenance, const std::optional<table::Progress>& progress);

 private:
  // How often each row occurs, by the row's hash.
  using Counts = std::unordered_map<size_t, int64_t>;

  // Returns the rejects that `kept` does not count, as batches with a reason and a row column.
  BatchStream AllBut(Counts kept) const;

  columns::Spill spill_;
  columns::Spill::Run run_;
  int64_t size_ = 0;
  Counts in_file_;
};

}  // namespace calve::input
