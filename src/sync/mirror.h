#pragma once

#include "sync/definition.h"
#include "sync/state.h"
#include "table/write/row_editor.h"

namespace calve::sync {

// A mirror while a commit is planned.
struct Draft {
  Redefinition definition;
  table::RowEditor rows;
};

// The Iceberg table for one table of the source. It need not exist yet.
class Mirror {
 public:
  // Fails if a table has the mirror's name that was not made from this source table.
  Mirror(Catalog& catalog, const SyncOptions& options, SourceTable source);

  const SourceTable& source() const { return source_; }
  const std::string& name() const { return source_.name; }
  // Null until the mirror's first commit.
  const Table* table() const;
  const MirrorState& state() const { return state_; }
  // Whether no other writer has changed the rows or columns since the state was committed.
  bool IsIntact() const;
  // Whether a cursor or the log can tell all that has happened in the source since.
  bool IsCurrent() const { return IsIntact() && state_.shape == ShapeOf(source_); }

  int FormatVersion() const;
  // The mirror's types for the source's columns, under the source's names, where it has them.
  Fields Types() const;
  // Returns the table without the columns that this mirror leaves out.
  SourceTable WithoutExcluded(SourceTable table) const;
  // Makes a new mirror leave out these columns of its `whole` source table too.
  void Exclude(SourceTable whole, const Properties& columns);
  // What the last commit did to the columns.
  const Strings& notes() const { return notes_; }
  // Returns what a commit with these types would do to them, or fails as that would.
  Strings Rehearse(const Fields& types) const;
  void Restamp(std::string stamp) { source_.stamp = std::move(stamp); }
  // Makes the mirror sorted by these columns, and merged on read, as a log's changes need.
  void SetLogKey(Strings key) { log_key_ = std::move(key); }
  const std::optional<Strings>& log_key() const { return log_key_; }

  // Gives the table the source's definition with these `types`, and commits that, what `edit` does
  // to its rows, and the `next` state. After a conflict, `edit` is called again.
  using Edit = std::function<void(Draft&)>;
  table::RowCounts Commit(const Fields& types, const MirrorState& next, const Edit& edit);
  // The same for an edit that builds on the stored rows. It fails unless those are intact.
  table::RowCounts CommitOnIntact(const Fields& types, const MirrorState& next, const Edit& edit);
  // Commits only what has changed in comments and options, if anything. Requires IsCurrent.
  void CommitDefinition();
  void CommitState(const MirrorState& next);

 private:
  Catalog& catalog_;
  const SyncOptions& options_;
  SourceTable source_;
  const TableName name_;
  std::optional<Table> table_;
  MirrorState state_;
  Strings notes_;
  std::optional<Strings> log_key_;
};

constexpr const char* kNotIntact = "another writer has changed the mirror";

}  // namespace calve::sync
