#pragma once

#include <deque>
#include <functional>
#include <list>
#include <optional>
#include <string>

#include "table/commit/new_files.h"
#include "table/commit/snapshot_builder.h"

namespace calve::table {

// The outcome of a commit. `table` is its new state; the other fields describe the last step.
struct CommitResult {
  Table table;
  // The snapshot that holds the rows, unless there was nothing to record.
  std::optional<Snapshot> snapshot;
  bool created = false;
  bool already_committed = false;
  // Of the data files added.
  int64_t rows = 0;
  int64_t files = 0;
  int64_t bytes = 0;
  RowCounts counts;
};

struct CommitOptions {
  SnapshotOptions snapshot;
  // If set, the table must exist and be this one, not a later one of its name.
  std::optional<std::string> table_uuid;
};

// What a step can use while it is planned.
struct Staging {
  NewFiles& files;
  // Puts a change to a branch ahead of the step's own, and returns the table as that leaves it.
  std::function<Table(const Change&, const std::string& branch)> stage;
  // False if the transaction is for a table that its caller has loaded.
  bool may_create;
};

// Makes the change that fits the table as it is now; `base` is nullptr if there is none. After a
// conflict it is asked again. Files that are written to the storage of `base` are deleted unless
// they get committed, and so are those of a storage that `files` is told to watch.
using ChangePlanner = std::function<Change(const Table* base, Staging& staging)>;

// The one way in which tables change: steps that land together or not at all. If a rival commits
// first, every step is planned again on its result, so the outcome is that of running after it.
class Transaction {
 public:
  Transaction(Catalog& catalog, TableName name, std::optional<std::string> table_uuid);

  // Plans the step at once. One that fails is no part of the transaction.
  const Change& Add(ChangePlanner plan, SnapshotOptions options = {});
  // The table as the steps so far leave it, if there is one.
  const std::optional<Table>& staged() const { return staged_; }
  // `on_conflict` is called before each further attempt.
  CommitResult Commit(const std::function<void()>& on_conflict = nullptr);

 private:
  struct Step {
    ChangePlanner plan;
    SnapshotBuilder builder;
    Change change;
    // Those that have built a snapshot: of the changes that it staged, and perhaps its own.
    std::vector<const SnapshotBuilder*> snapshots;
    std::list<SnapshotBuilder> staged_builders;
    bool is_replay = false;
  };

  void Rebase(std::optional<Table> base);
  void PlanAll();
  void Plan(Step& step);
  void Include(const calve::Commit& part);
  std::optional<CommitResult> WithoutCommit();
  FileSets FilesInUse() const;

  std::optional<Table> Reload(const Error& failure);
  bool IsBase(const std::optional<Table>& table) const;
  bool HasLanded(const Table& table, ErrorKind failure) const;
  CommitResult Settled(const Table& table) const;
  CommitResult Result(const Table& table) const;
  [[noreturn]] void FailUnknown(const Error& cause) const;

  Catalog& catalog_;
  const TableName name_;
  std::optional<std::string> table_uuid_;
  const bool may_create_;
  Runtime& runtime_;
  NewFiles files_;

  std::deque<Step> steps_;
  size_t planned_ = 0;
  std::optional<Table> base_;
  std::optional<Table> staged_;
  calve::Commit commit_;
};

// A transaction of one step.
CommitResult CommitChange(Catalog& catalog, const TableName& name, ChangePlanner plan,
                          const CommitOptions& options);
// The same for a table that is at hand. `plan` is given its newest version.
CommitResult CommitChange(Catalog& catalog, const Table& table,
                          std::function<Change(const Table&)> plan,
                          const std::function<void()>& on_conflict = nullptr);

void CheckTakesCommits(Catalog& catalog, const Table& table);
// A step that needs the table to exist, and to take commits.
ChangePlanner OnExisting(Catalog& catalog, TableName name,
                         std::function<Change(const Table&)> plan);

}  // namespace calve::table
