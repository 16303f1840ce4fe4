#pragma once

#include <optional>
#include <string>
#include <vector>

#include "format/commit.h"

// Schema and partition evolution: users' edits by name, as commits that leave the files alone.
namespace calve::table {

struct ColumnEdit {
  enum Kind {
    kAdd,    // `field`, to the struct that is `column` or within it, or to the table.
    kUnite,  // With the struct `field`: adds what is missing, widens and makes optional.
    kDrop,
    kRename,  // To `text`.
    kWiden,   // To the type of `field`.
    kMakeOptional,
    kMakeRequired,
    kDocument,    // With `text`.
    kSetDefault,  // To the JSON in `text`, or to none.
    kMoveFirst,
    kMoveBefore,  // The column `text`.
    kMoveAfter,
    kIdentifyBy,  // The columns with the names of the struct `field`.
  };

  Kind kind;
  // A dotted name, as it was before these edits or else as they have made it.
  std::string column;
  std::string text;
  Field field;
};

struct EvolveOptions {
  bool case_sensitive = false;
  // Lets a column be required although old rows may lack it.
  bool allows_incompatible = false;
};

Commit EvolveSchema(const TableMetadata& table, const std::vector<ColumnEdit>& edits,
                    const EvolveOptions& options);

struct PartitionEdits {
  Strings removals;
  Properties renames;
  Terms additions;
};

Commit EvolveSpec(const TableMetadata& table, const PartitionEdits& edits);
// Partitions by exactly these terms from now on.
Commit Repartition(const TableMetadata& table, const Terms& terms);
Commit Reorder(const TableMetadata& table, const Terms& terms);

// The property "format-version" upgrades the table.
Commit ChangeProperties(const TableMetadata& table, Properties updates, const Strings& removals);

}  // namespace calve::table
