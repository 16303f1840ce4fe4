#include "table/change.h"

namespace calve {

std::string IdentityOf(const DataFile& file) {
  return file.content_offset ? Format("{}@{}", file.path, *file.content_offset) : file.path;
}

Change ChangeBy(Commit definition, const Table& base) {
  Change change{.definition = std::move(definition), .staged = base};
  if (change.definition.updates.empty()) return change;
  change.staged.metadata =
      std::make_shared<TableMetadata>(Apply(base.metadata.get(), change.definition, 0));
  change.staged.json = nullptr;
  return change;
}

const Snapshot* HeadOf(const TableMetadata& table, std::string_view branch) {
  const auto ref = table.refs.find(branch);
  if (ref == table.refs.end()) return table.CurrentSnapshot();
  if (!ref->second.is_branch)
    Fail(kInvalid, "'{}' is a tag, and only branches take writes", branch);
  return table.FindSnapshot(ref->second.snapshot_id);
}

}  // namespace calve
