#pragma once

#include <map>
#include <set>

#include "sync/source.h"
#include "table/commit/transaction.h"

// What a mirror records of itself, in its properties.
namespace calve::sync {

// The property that marks a mirror. It holds the origin of its source table.
constexpr const char* kOriginProperty = "calve.sync.source";
// The summary entry of the snapshots that a sync commits.
inline const std::pair<std::string, std::string> kSnapshotMark = {"calve.writer", "sync"};

// Says that these mirrors, once they were at these positions, had no change left before `position`.
// It spares each quiet mirror a commit of its own when the slot moves on.
struct Checkpoint {
  uint64_t position = 0;
  std::map<std::string, uint64_t> mirrors;
};

// It is committed with the rows that it describes.
struct MirrorState {
  Strings server;     // As in SourceTable.
  std::string shape;  // The ShapeOf the source table.
  Forms forms;
  Strings dropped;  // The mirror's columns that the source table does not have.
  // The ids of the columns that are left out, by name. A forgotten option must not copy a secret.
  Properties excluded;
  std::set<uint32_t> excluded_in;  // The ids of the tables and partitions that have had them.
  // The sequence number of the snapshot that was equal to the source.
  int64_t sequence_number = 0;

  // With change capture: the slot, and the place in the log before which it has every transaction.
  std::string slot;
  uint64_t position = 0;
  Checkpoint checkpoint;  // One of a slot's mirrors keeps it for all.

  static MirrorState Of(const TableMetadata& table);
  // Adds this state to the commit, unless the table has it.
  void Record(const TableMetadata& table, Commit& commit) const;
  // Whether no other writer has changed the table's rows since this state was committed.
  bool Describes(const TableMetadata& table) const;
  // Returns the state without a place in the log.
  MirrorState Unplaced() const;
};

// Sums up all that, if it changes, may have changed rows unseen by a cursor or the log.
std::string ShapeOf(const SourceTable& table);

// Starts a transaction that fails with kConflict unless the table still has the state of `loaded`.
std::unique_ptr<table::Transaction> BeginOnState(Catalog& catalog, const TableName& name,
                                                 const std::optional<Table>& loaded);
Table CommitState(Catalog& catalog, const Table& table, const MirrorState& state);

}  // namespace calve::sync
