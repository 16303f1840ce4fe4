#pragma once

#include <optional>
#include <string>

#include "format/commit.h"

// Changes to a table's metadata that touch no file. A table's definition is its schema and its
// layout, which is its partition spec and sort order. Each function here takes the current
// TableMetadata and returns a Commit, for a Transaction (commit/) to send. None does I/O.
//
// This header has the definition that a write creates, replaces or extends. evolve.h has users'
// edits to it, refs.h branches, tags and rollbacks, and inferred_columns.h the record of which
// types calve chose. read/, commit/ and write/ build on this folder, in that order.
//
// To add a kind of change, write a function that returns its Commit. Start from AlterDefinition or
// EmptyCommit, so that the commit has the requirements that protect it from other writers.
namespace calve::table {

// What a write asks of its table, apart from the columns, which come with the rows.
struct Definition {
  std::optional<Terms> partition_by;
  Terms order_by;
  // Whether the write specifies a layout at all, if only one with no partitioning and no order.
  bool states_layout = false;
  std::optional<int> format_version;
  // These four only apply to a new table.
  std::string location;
  Properties properties;
  Strings identifier_columns;
  bool adds_default_properties = true;
};

// The format version that the definition asks for, by its member or by a property. Without one, a
// new table gets version 2, or 3 if it has a variant or spatial column.
std::optional<int> VersionIn(const Definition& definition);

// Returns the commit that creates a table. It assigns new field ids to `columns`.
Commit DefineNewTable(Fields columns, const Definition& definition, const std::string& uuid);
// Returns the commit that creates the table that a REST server staged, with its ids and location.
Commit DefineAsStaged(const TableMetadata& staged, const Definition& definition);

// If a catalog cannot stage a table, the table is first created empty, with this property. Writes
// treat such an unfinished table as missing, so the retry of a failed first write can create it.
constexpr const char* kUnfinishedProperty = "calve.unfinished";
bool IsUnfinished(const TableMetadata& table);
// Gives an unfinished table the definition that DefineNewTable would, but keeps its location.
Commit FinishTable(const TableMetadata& table, Fields columns, const Definition& definition);

// Redefines a table whose rows are all replaced. Columns keep their ids where their names and types
// allow. Unless `definition` states a layout, the old one stays for the columns that remain.
Commit ReplaceDefinition(const TableMetadata& table, Fields columns, const Definition& definition);
// Prepares a table for an append. `columns` are the table's, and perhaps new ones. Any partitioning
// in `definition` must match the table's; its order becomes the default if the table has none.
Commit ExtendDefinition(const TableMetadata& table, Fields columns, const Definition& definition);

// Converts a spec or sort order back to terms, leaving out fields whose source is not in `columns`.
Terms TermsOf(const PartitionSpec& spec, const Fields& columns);
Terms TermsOf(const SortOrder& order, const Fields& columns);

// The parts of a definition to change. A member that is not set leaves its part as it is.
struct Alteration {
  std::optional<int> format_version;
  std::optional<Schema> schema;
  std::optional<Terms> partition_by;
  std::optional<Terms> order_by;
  // If false, the sort order is only added to the table, so that data files can refer to it.
  bool order_is_default = true;
};

// Returns updates for the parts that differ from the table's, with the requirements that the REST
// protocol pairs with each. Fails if other engines could not load the result.
Commit AlterDefinition(const TableMetadata& table, const Alteration& wanted);
// Returns a commit with no updates, which requires that the table keeps its UUID and its schema.
Commit EmptyCommit(const TableMetadata& table);

}  // namespace calve::table
