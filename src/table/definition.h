#pragma once

#include <optional>
#include <string>

#include "format/commit.h"

// The commits that give a table its schema, partitioning and sort order.
namespace calve {

struct Definition {
  std::optional<Terms> partition_by;
  Terms order_by;
  std::optional<int> format_version;
  // These three only apply to a new table.
  std::string location;
  Properties properties;
  Strings identifier_columns;
};

// The ids of `columns` do not matter.
Commit DefineNewTable(Fields columns, const Definition& definition, const std::string& uuid);
// For when all rows are replaced. Columns keep their ids where their names and types allow.
Commit Redefine(const TableMetadata& table, Fields columns, const Definition& definition);
// For appending. `columns` are the table's, and perhaps new ones with the id 0. The definition may
// repeat the table's partitioning; its order becomes the table's if that has none.
Commit Extend(const TableMetadata& table, Fields columns, const Definition& definition);

}  // namespace calve
