#pragma once

#include <map>
#include <set>
#include <vector>

#include "columns/typing/typing.h"
#include "table/commit/transaction.h"
#include "table/define/inferred_columns.h"

// Gives a column a type that Iceberg cannot promote its own to, such as double in place of long.
// The column gets a new id, and on every branch the files that have values in it are rewritten.
// Those are snapshots of their own, with the operation "replace", ahead of the write's in the same
// commit. So a reader of appended rows sees each row once.
namespace calve::table {

// Keeps its work from one attempt to commit to the next.
class Retyper {
 public:
  // Widens the inferred columns that do not hold these values, as far as that is allowed unasked.
  // Returns the table as that leaves it. `inferred` is left for the caller to record.
  Table Widen(const Table& table, const columns::Shape& values, InferredColumns& inferred,
              Staging& staging);
  // Fails if a value would change.
  Table Retype(const Table& table, const std::string& column, const Type& type, Staging& staging);
  // For a branch that has been put on a snapshot from the other side of a retyping. Other engines
  // would read null from its files.
  Table Follow(const Table& table, const std::string& branch, Staging& staging);

 private:
  struct Rewritten {
    std::set<std::string> inputs;  // By IdentityOf.
    DataFiles files;
  };

  std::optional<Type> WiderType(const Table& table, const Field& field,
                                const columns::Shape& values, bool was_only_null);
  Table Apply(const Table& table, const Commit& definition, const std::set<int>& old_ids,
              Staging& staging);
  // Adds to the change the rewriting of the branch's files that have values in these fields.
  void RewriteBranch(const Table& table, const std::string& branch, const std::set<int>& ids,
                     Change& change);
  DataFiles Rewrite(const Table& table, std::vector<ScanTask> tasks);

  // For each field id, the files that have been read, and the values in them.
  std::map<int, std::pair<std::set<std::string>, columns::Shape>> stored_;
  std::shared_ptr<const TableMetadata> rewritten_for_;
  std::vector<Rewritten> rewritten_;
};

// A step that retypes the column with this dotted name.
ChangePlanner PlanRetype(Catalog& catalog, TableName name, std::string column, Type type);

// A step that changes anything but the rows. A branch that it moves follows any retyping.
ChangePlanner Redefining(Catalog& catalog, TableName name,
                         std::function<Commit(const TableMetadata&)> define);

// The table's columns, with `unknown` for the type of each that has had only nulls so far.
Fields ColumnsWithOpenTypes(const Table& table);

}  // namespace calve::table
