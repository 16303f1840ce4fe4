#pragma once

#include <list>
#include <map>
#include <mutex>

#include "catalog/open.h"
#include "table/commit/transaction.h"
#include "table/write/live_files.h"

namespace calve::sql {

// A rival has changed what a statement read of a table that it changes. Nothing was committed, and
// running the statement again gives the outcome after that rival.
class StaleRead : public Error {
 public:
  explicit StaleRead(const Table& table);

  int64_t retry_timeout_ms;
};

// Returns the namespace in the letter case that the catalog has for it.
Namespace SpellNamespace(Catalog& catalog, Namespace space);

// What one SQL transaction has read and changed. It sees each table as it was at its first use,
// with its own changes on top. It commits if the rows that it read of the tables that it changes
// are still the same, so a rival that touches only other rows costs nothing.
//
// A query's threads may call Find and RecordRead while Add waits for its rows.
class CatalogTransaction {
 public:
  // Is given the files that rivals have appended, and that have rows which the transaction would
  // have read. It makes its step take them into account.
  using CatchUp = std::function<void(std::vector<table::ScanTask> appended)>;

  std::optional<Table> Find(const catalog::TableAddress& address);
  // SQL ignores letter case, and catalogs do not. Returns the name as the catalog has it, if it
  // does.
  TableName Spell(const catalog::TableAddress& address);
  // Opens a table by its directory, read-only.
  Table Open(const std::string& location, const catalog::CatalogChoice& choice);
  // Says that the outcome depends on the rows of `table` that match the filter.
  void RecordRead(const Table& table, const Expr& filter);

  // Adds a step, and plans it at once. Fails if the table cannot be committed with the others.
  const table::Change& Add(const catalog::TableAddress& address, table::ChangePlanner plan,
                           table::SnapshotOptions options = {});
  // Says that the outcome depends on whether the table exists.
  void RecordLookup(const catalog::TableAddress& address);
  // Without this, appended rows make the read stale. It holds only if the table has a single step.
  void SetCatchUp(const catalog::TableAddress& address, CatchUp catch_up);

  bool has_changes() const;
  // The current snapshot of each table whose rows were read, by its UUID, or -1.
  std::map<std::string, int64_t> SnapshotsRead() const;
  // The same for each table that is changed, as the catalog had it at the last attempt.
  std::map<std::string, int64_t> BaseSnapshots() const;
  // May throw StaleRead. The steps live on until Reset, so their counts can still be read.
  void Commit();
  // Forgets everything, and deletes the files of changes that were not committed.
  void Reset();

  bool is_explicit = false;  // Whether it began with BEGIN.

 private:
  struct Entry {
    catalog::TableAddress address;
    std::optional<Table> base;
    std::unique_ptr<table::Transaction> changes;
    int steps = 0;
    bool was_looked_up = false;
    CatchUp catch_up;
  };

  struct Read {
    Table table;  // The newest version in the catalog of which the read is known to hold.
    std::vector<Expr> filters;
    // Whether rows of this transaction's own steps were read.
    bool saw_own_changes = false;
    // Only after a conflict: the files that may have such rows, and the paths of all so far.
    std::unique_ptr<table::LiveFiles> files;
    std::unordered_set<std::string> known;
  };

  Entry& EntryOf(const catalog::TableAddress& address);
  void Check(Entry& entry, const std::optional<Table>& base);
  static std::vector<table::ScanTask> AppendedSince(Read& read, const Table& base);

  mutable std::mutex mutex_;
  bool is_committing_ = false;
  std::list<Entry> entries_;
  std::map<std::string, Table> by_location_;
  std::map<std::string, Read> reads_;  // By UUID.
};

}  // namespace calve::sql
