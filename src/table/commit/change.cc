#include "table/commit/change.h"

namespace calve::table {

Change ChangeBy(Commit definition, const Table& base) {
  Table staged = TableAfter(definition, base);
  return {.definition = std::move(definition), .staged = std::move(staged)};
}

Table TableAfter(const Commit& commit, Table table) {
  if (commit.updates.empty()) return table;
  table.metadata = std::make_shared<TableMetadata>(Apply(table.metadata.get(), commit, 0));
  table.json = nullptr;
  return table;
}

}  // namespace calve::table
