#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "format/commit.h"

// Schema and partition evolution: users' edits by name, as commits that leave the files alone.
namespace calve::table {

// One edit to the column that `column` names. Each kind says which other members it reads.
struct ColumnEdit {
  enum Kind {
    kAdd,          // Adds `field` to the struct in `column`, or to the table if that is empty.
    kUnionByName,  // Adds, widens and makes optional, to hold the struct `field` too.
    kDrop,
    kRename,  // The new name is `text`.
    kWiden,   // The new type is that of `field`.
    kMakeOptional,
    kMakeRequired,
    kDocument,    // The new doc string is `text`.
    kSetDefault,  // The new write default is the JSON in `text`; if empty, there is none.
    kMoveFirst,
    kMoveBefore,  // `text` names the other column, here and in kMoveAfter.
    kMoveAfter,
    kSetIdentifierFields,  // The identifier fields are those that the struct `field` names.
  };

  Kind kind;
  // A dotted name. It is looked up in the table's schema first, and then in the edited one.
  std::string column;
  std::string text;
  Field field;
};

struct EvolveOptions {
  bool case_sensitive = false;
  // Lets a column be required although old rows may lack it, and a struct lose all its fields.
  bool allows_incompatible = false;
  // PyIceberg's callers look for a column under the name that they gave it.
  bool escapes_reserved_names = true;
};

Commit EvolveSchema(const TableMetadata& table, const std::vector<ColumnEdit>& edits,
                    const EvolveOptions& options);
// Returns a function that takes edits one at a time, and fails at the first that is wrong in
// itself.
std::function<void(const ColumnEdit&)> CheckColumnEdits(std::shared_ptr<const TableMetadata> table,
                                                        const EvolveOptions& options);

// The name that PyIceberg and Java give a partition field that is added to a table.
std::string PartitionFieldName(const std::string& column, const Transform& transform);
// `removals` and `renames` name fields of the current spec.
Commit EvolveSpec(const TableMetadata& table, const Strings& removals, const Properties& renames,
                  const Terms& additions);

// Sets and removes table properties. Setting "format-version" upgrades the table instead.
Commit ChangeProperties(const TableMetadata& table, Properties updates, const Strings& removals);

}  // namespace calve::table
