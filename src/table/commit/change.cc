#include "table/commit/change.h"

#include <algorithm>

#include "table/read/manifests.h"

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

std::string IdentityOf(const ScanTask& task) {
  Strings deletes;
  for (const auto& file : task.deletes) deletes.push_back(IdentityOf(*file));
  std::ranges::sort(deletes);
  return Format("{} {} {} {}", task.file.path, task.file.first_row_id.value_or(-1),
                task.sequence_number, Join(deletes, " "));
}

}  // namespace calve::table
