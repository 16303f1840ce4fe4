#include "table/commit/change.h"

namespace calve::table {

Change ChangeBy(Commit metadata_update, const Table& base) {
  Table staged = TableAfter(metadata_update, base);
  return {.metadata_update = std::move(metadata_update), .staged = std::move(staged)};
}

Table TableAfter(const Commit& commit, Table table) {
  if (commit.updates.empty()) return table;
  table.metadata = std::make_shared<TableMetadata>(Apply(table.metadata.get(), commit, 0));
  table.json = nullptr;
  return table;
}

}  // namespace calve::table
