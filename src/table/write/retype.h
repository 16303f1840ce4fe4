#pragma once

#include <map>
#include <set>
#include <vector>

#include "columns/typing/typing.h"
#include "table/commit/transaction.h"
#include "table/define/inferred_columns.h"
#include "table/read/plan.h"

// Retyping gives a column a type that Iceberg cannot promote it to, such as double in place of
// long. The column gets a new field id, and on every branch the files with values in it are
// rewritten. The rewrites are "replace" snapshots of their own, ahead of the write's snapshot in
// the same commit, so an incremental scan sees each row once.
namespace calve::table {

// Stages retypings, and reuses its work in later attempts. Each method returns the staged table.
class Retyper {
 public:
  // Widens the inferred columns that cannot hold `values`, unless that is impossible or rewrites
  // more than "calve.retype.max-bytes". It updates `inferred`, which the caller must record.
  Table Widen(const Table& table, const columns::Shape& values, InferredColumns& inferred,
              StepContext& context);
  // Retypes one column at a user's request. Fails if any stored value would change.
  Table Retype(const Table& table, const std::string& column, const Type& type,
               StepContext& context);
  // Rewrites the files of a branch that was moved across a retyping, and so has the column under
  // another field id. Other engines would read null from those files.
  Table RewriteMovedBranch(const Table& table, const std::string& branch, StepContext& context);

 private:
  struct Rewritten {
    std::set<std::string> inputs;  // By IdentityOf.
    DataFiles files;
  };

  std::optional<Type> WiderType(const Table& table, const Field& field,
                                const columns::Shape& values, bool was_only_null);
  Table Apply(const Table& table, const Commit& definition, const std::set<int>& old_ids,
              StepContext& context);
  // Adds to the change the rewriting of the branch's files that have values in these fields.
  void RewriteBranch(const Table& table, const std::string& branch, const std::set<int>& ids,
                     Change& change);
  DataFiles Rewrite(const Table& table, std::vector<ScanTask> tasks);

  // For each field id, the files that have been read, and a summary of the values in them.
  std::map<int, std::pair<std::set<std::string>, columns::Shape>> stored_;
  std::shared_ptr<const TableMetadata> rewritten_for_;
  std::vector<Rewritten> rewritten_;
};

// A step that retypes the column with this dotted name.
ChangePlanner PlanRetype(Catalog& catalog, TableName name, std::string column, Type type);

// A step that commits the metadata updates that `define` returns. If they move a branch across a
// retyping, the step also rewrites that branch's files.
ChangePlanner PlanMetadataChange(Catalog& catalog, TableName name,
                                 std::function<Commit(const TableMetadata&)> define);

// Returns the table's columns, with the type `unknown` for each that has had only nulls so far.
Fields ColumnsWithUnknownForNulls(const Table& table);

}  // namespace calve::table
