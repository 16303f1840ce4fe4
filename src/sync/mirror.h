#pragma once

#include "sync/source.h"
#include "table/write/row_editor.h"

namespace calve::sync {

// The property that marks a mirror. It holds the origin of its source table.
constexpr const char* kOriginProperty = "calve.sync.source";
// The summary entry of the snapshots that a sync commits.
inline const std::pair<std::string, std::string> kSnapshotMark = {"calve.writer", "sync"};

// What a mirror records of itself, in the commit of the rows that it describes.
struct MirrorState {
  // The ShapeOf the source table when the two were last compared in full. Empty asks for that
  // again.
  std::string shape;
  Forms forms;
  // The sequence number of the snapshot that was equal to the source.
  int64_t sequence_number = 0;
  // With change capture: the slot, and the place in the log before which it has every transaction.
  std::string slot;
  uint64_t position = 0;

  static MirrorState Of(const TableMetadata& table);
  bool operator==(const MirrorState&) const = default;
};

// Sums up all that, if it changes, may have changed rows unseen by a cursor or the log.
std::string ShapeOf(const SourceTable& table);

// Commits only a new state. It throws kConflict if the table's state has changed meanwhile.
Table CommitState(Catalog& catalog, const Table& table, const MirrorState& state);

// A mirror's rows while a commit is planned.
struct Draft {
  table::RowEditor rows;
  // The table's columns for those of the source, in that order.
  Fields columns;
  // Those of them that the stored rows have too. The others are new or retyped.
  Fields stored_columns;
  // Whether no stored row can stay, because of a retyped or newly required column.
  bool needs_rewrite = false;

  // Returns the columns with these names in the source.
  Fields Named(const Strings& names) const;
};

// The Iceberg table for one table of the source. It need not exist yet.
class Mirror {
 public:
  // Fails if a table has the mirror's name that was not made from this source table.
  Mirror(Catalog& catalog, const SyncOptions& options, SourceTable source,
         std::optional<Table> table);

  const SourceTable& source() const { return source_; }
  const TableName& name() const { return name_; }
  // Null until the mirror's first commit.
  const Table* table() const;
  const MirrorState& state() const { return state_; }
  // Whether no other writer has changed the rows since the state was committed.
  bool IsIntact() const;
  // Whether a cursor or the log can tell all that has happened in the source since.
  bool IsCurrent() const { return IsIntact() && state_.shape == ShapeOf(source_); }

  int FormatVersion() const;
  // The mirror's types for the source's columns, under the source's names, where it has them.
  Fields Types() const;
  // Replaces the description of the source by one of the same table.
  void Describe(SourceTable source) { source_ = std::move(source); }
  // Makes the mirror sorted by these columns, and merged on read, as a log's changes need.
  void PrepareForLog(Strings key) { log_key_ = std::move(key); }

  // Gives the table the source's definition with these `types`, and commits that, what `edit` does
  // to its rows, and the `next` state. After a conflict, `edit` is called again.
  table::RowCounts Commit(const Fields& types, const MirrorState& next,
                          const std::function<void(Draft&)>& edit);
  // Commits only what has changed in comments and options, if anything. Requires IsCurrent.
  table::RowCounts CommitDefinition();
  void CommitState(const MirrorState& next);

 private:
  Fields ColumnsFor(const Fields& types) const;
  calve::Commit Redefine(const TableMetadata& table, const Fields& given) const;
  Properties PropertiesFor(const TableMetadata& table) const;

  Catalog& catalog_;
  const SyncOptions& options_;
  SourceTable source_;
  const TableName name_;
  std::optional<Table> table_;
  MirrorState state_;
  std::optional<Strings> log_key_;
};

}  // namespace calve::sync
