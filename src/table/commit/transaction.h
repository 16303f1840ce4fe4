#pragma once

#include <deque>
#include <functional>
#include <list>
#include <optional>
#include <string>

#include "table/commit/new_files.h"
#include "table/commit/snapshot_builder.h"

// Committing to a table. A Transaction is a list of steps that land together or not at all. A step
// is a ChangePlanner: given the table, it returns a Change (change.h), which holds metadata updates
// and the files to add and remove. The base is the version of the table that the catalog returned;
// the staged table is the base with the steps so far applied, in memory only.
//
// An attempt plans every step, writes its snapshot (snapshot_builder.h), and sends one Commit. If
// another writer commits first, the next attempt plans the steps again on the new base, so the
// outcome is that of running after that writer. A step whose write key or Progress (progress.h) the
// base already has is skipped. NewFiles deletes files that were not committed.
//
// To add an operation, write a ChangePlanner and pass it to CommitChange or Transaction::Add. Let
// it keep its costly work between calls, as RowDelta (write/) does, so that a conflict is cheap.
namespace calve::table {

// The outcome of a commit. `table` is its new state; the other fields describe the last step.
struct CommitResult {
  Table table;
  // The snapshot that holds the rows, unless there was nothing to record.
  std::optional<Snapshot> snapshot;
  bool created = false;
  bool already_committed = false;
  // These three are totals of the added data files.
  int64_t rows = 0;
  int64_t files = 0;
  int64_t bytes = 0;
  RowCounts counts;
};

// What a step can use while it is planned.
struct StepContext {
  NewFiles& files;
  // Stages an extra change to a branch, ahead of the step's own, and returns the staged table.
  std::function<Table(const Change&, const std::string& branch)> stage;
  // False if the transaction is for a table that its caller has loaded.
  bool may_create;
  // The table as the catalog has it, without the earlier steps, or nullptr if there is none.
  const Table* committed = nullptr;
};

// Plans one step on `base`, the table as earlier steps leave it, or nullptr if there is none. It is
// called again after each conflict. Files that it writes to the storage of `base`, or to one that
// `context.files` tracks, are deleted unless they get committed.
using ChangePlanner = std::function<Change(const Table* base, StepContext& context)>;

// Every change to a table goes through a Transaction.
class Transaction {
 public:
  // With `table_uuid`, the table must exist and have it, which a recreated table of its name lacks.
  Transaction(Catalog& catalog, TableName name, std::optional<std::string> table_uuid);
  // Starts on a version that the caller has loaded, or on none. `check` is given each later base
  // before any step is planned on it, and may throw to refuse it.
  using Check = std::function<void(const std::optional<Table>& base)>;
  Transaction(Catalog& catalog, TableName name, std::optional<Table> base, Check check);

  // Adds a step and plans it at once. If planning fails, the step is not added.
  const Change& Add(ChangePlanner plan, SnapshotOptions options = {});
  // The table as the steps so far leave it, if there is one.
  const std::optional<Table>& staged() const { return staged_; }
  // `on_conflict` is called before each further attempt.
  CommitResult Commit(const std::function<void()>& on_conflict = nullptr);
  // Commits transactions of one catalog, all or none, and returns the result of one of them.
  static CommitResult CommitAll(std::vector<Transaction*> all,
                                const std::function<void()>& on_conflict = nullptr);

 private:
  struct Step {
    ChangePlanner plan;
    SnapshotBuilder builder;
    Change change;
    // The builders that made a snapshot in this attempt: any of `staged_builders`, then `builder`.
    std::vector<const SnapshotBuilder*> snapshots;
    std::list<SnapshotBuilder> staged_builders;
    bool is_committed = false;  // By an earlier call, whose write key or Progress the base has.
  };

  void Rebase(std::optional<Table> base);
  void PlanAll();
  void Plan(Step& step);
  void AddToCommit(const calve::Commit& part);
  std::optional<CommitResult> ResultIfNoCommit();
  void PrepareToSend();
  static Table Send(const std::vector<Transaction*>& all);
  bool HasSnapshots() const;
  FileSets FilesInUse() const;

  std::optional<Table> Reload(const Error& failure);
  bool IsBase(const std::optional<Table>& table) const;
  bool HasLanded(const Table& table, ErrorKind failure) const;
  CommitResult DurableResult(const Table& table) const;
  CommitResult Result(const Table& table) const;
  [[noreturn]] void FailUnknown(const Error& cause) const;

  Catalog& catalog_;
  const TableName name_;
  std::optional<std::string> table_uuid_;
  const bool may_create_;
  Runtime& runtime_;
  NewFiles files_;
  Check check_;

  std::deque<Step> steps_;
  size_t planned_ = 0;
  std::optional<Table> base_;
  std::optional<Table> staged_;
  calve::Commit commit_;
};

// How long a writer of this table goes on trying after conflicts.
int64_t RetryTimeoutMs(const TableMetadata& table);

// Commits a transaction of one step.
CommitResult CommitChange(Catalog& catalog, const TableName& name, ChangePlanner plan,
                          const SnapshotOptions& options);
// Commits one step to a table that was loaded earlier. `plan` is given its newest version.
CommitResult CommitChange(Catalog& catalog, const Table& table,
                          std::function<Change(const Table&)> plan,
                          const std::function<void()>& on_conflict = nullptr);

// Returns a step's `base`, or fails if the table does not exist or takes no commits.
const Table& RequireWritable(Catalog& catalog, const TableName& name, const Table* base);
// Wraps `plan` as a step that first calls RequireWritable.
ChangePlanner OnExisting(Catalog& catalog, TableName name,
                         std::function<Change(const Table&)> plan);

}  // namespace calve::table
