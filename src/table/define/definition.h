#pragma once

#include <optional>
#include <string>

#include "format/commit.h"

// The commits that give a table its schema, partitioning and sort order.
namespace calve::table {

// What a write says of its table.
struct Definition {
  std::optional<Terms> partition_by;
  Terms order_by;
  // Whether the write says anything of the two, if only that there are none.
  bool states_layout = false;
  std::optional<int> format_version;
  // These three only apply to a new table.
  std::string location;
  Properties properties;
  Strings identifier_columns;
};

// The ids of `columns` do not matter.
Commit DefineNewTable(Fields columns, const Definition& definition, const std::string& uuid);
// The table that a server has staged for that definition, with the server's ids and location.
Commit DefineAsStaged(const TableMetadata& staged, const Definition& definition);

// Where a catalog cannot stage a table, it is first created empty, with this property. Any write
// treats such a table as missing, so the retry of a failed first write can still create it.
constexpr const char* kUnfinishedProperty = "calve.unfinished";
bool IsUnfinished(const TableMetadata& table);
// Makes an unfinished table what DefineNewTable would, in the place that it has.
Commit Finish(const TableMetadata& table, Fields columns, const Definition& definition);

// For when all rows are replaced. Columns keep their ids where their names and types allow. Unless
// the definition states a layout, the table keeps those of its terms whose columns remain.
Commit Redefine(const TableMetadata& table, Fields columns, const Definition& definition);
// For appending. `columns` are the table's, and perhaps new ones. The definition may repeat the
// table's partitioning; its order becomes the table's if that has none.
Commit Extend(const TableMetadata& table, Fields columns, const Definition& definition);

// The terms of those fields whose columns are among these.
Terms TermsOf(const PartitionSpec& spec, const Fields& columns);
Terms TermsOf(const SortOrder& order, const Fields& columns);

// What is not set stays as it is.
struct Alteration {
  std::optional<int> format_version;
  std::optional<Schema> schema;
  std::optional<Terms> partition_by;
  std::optional<Terms> order_by;
  // Else the order is only recorded, for files to refer to.
  bool order_is_default = true;
};

// The updates that change something, with the requirements that the REST protocol pairs with each.
// Fails if other engines could not load the result.
Commit AlterDefinition(const TableMetadata& table, const Alteration& wanted);
// The start of a commit to an existing table: it must still be this one, with this schema.
Commit EmptyCommit(const TableMetadata& table);

}  // namespace calve::table
