#pragma once

#include "sync/source.h"
#include "table/define/definition.h"

// How a mirror's schema, layout and properties follow its source table.
namespace calve::sync {

// The tags that keep values which a change of type could not carry over start with this.
constexpr std::string_view kRetypeTag = "before-retype-";

// Returns the mirror's column for the source's column of this name, or nullptr.
const Field* MirroredColumn(const Fields& columns, const std::string& source_name);

// What a mirror's definition is made from.
struct Blueprint {
  const SyncOptions& options;
  const SourceTable& source;
  Fields types;  // For each of the source's columns.
  // Set if the mirror gets changes from a log, which names rows by these columns.
  std::optional<Strings> log_key;

  // The source's columns as the mirror has them, without ids.
  Fields Columns() const;
  table::Definition ForNewTable() const;
};

// What it takes to give an existing mirror the blueprint's definition.
struct Redefinition {
  // `was_dropped` names the columns that the source did not have at the last commit.
  Redefinition(const Table& mirror, const Blueprint& blueprint, const Strings& was_dropped);

  Commit commit;
  // The mirror's columns for those of the source, in that order.
  Fields columns;
  // The columns that tell which stored row a new row replaces. A stored row is read as they are
  // now.
  Fields match_by;
  // The names of the mirror's columns that the source does not have.
  Strings dropped;
  // Says which columns it adds and retypes.
  Strings notes;
  // Whether no stored row can stay, because of a retyped or newly required column.
  bool needs_rewrite = false;

  // Returns the columns with these names in the source.
  Fields Named(const Strings& names) const;
};

}  // namespace calve::sync
