#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "catalog/catalog.h"
#include "columns/spill.h"

namespace calve::input {

// What a writer notes in a table and in its rejects, to know its own work later.
struct Labels {
  Properties of_new_table;
  Properties of_snapshot;
};

// A row that lost a value or a field on its way into the table.
struct Reject {
  std::string row;  // Whole, as JSON.
  std::string reason;
};

// The table beside this one that keeps its rejects.
TableName RejectsTableOf(const TableName& table);
// Nothing if it is missing, or is somebody else's table of that name.
std::optional<Table> FindRejectsTable(Catalog& catalog, const TableName& table);

// The rejects of one append. They are set aside first, so that a batch that is refused adds none.
class Rejects {
 public:
  void Add(const std::vector<Reject>& rejects);
  void Clear();
  int64_t size() const { return size_; }

  // Both are durable when they return. They leave out what an earlier attempt has kept.
  // To the end of a file, as JSON Lines without the reasons.
  void KeepInFile(const std::string& path);
  // To the table of RejectsTableOf, which is made if it is missing.
  void KeepInTable(Catalog& catalog, const TableName& table, const std::string& write_key,
                   const Labels& labels);

 private:
  // How often each row is there, by its hash.
  using Counts = std::unordered_map<size_t, int64_t>;

  // Batches of the reason and the row.
  BatchStream AllBut(Counts kept) const;

  columns::Spill spill_;
  columns::Spill::Run run_;
  int64_t size_ = 0;
  Counts in_file_;
};

}  // namespace calve::input
