#include "table/overwrite.h"

namespace calve {

void CheckOverwrite(const WriteOptions& options, const Table& table) {
  const TableMetadata& metadata = *table.metadata;
  if (options.mode == WriteMode::kOverwritePartitions && metadata.DefaultSpec().IsUnpartitioned())
    Fail(kInvalid, "table '{}' has no partitions to overwrite", table.name.ToString());
  if (options.mode == WriteMode::kOverwriteWhere)
    Bind(options.filter, metadata.CurrentSchema().fields, options.case_sensitive);
  HeadOf(metadata, options.commit.snapshot.branch);
}

void AddAndOverwrite(std::shared_ptr<const DataFiles> files, const WriteOptions& options,
                     RowRemover& remover, Change& change) {
  for (const DataFile& file : *files) change.counts.given += file.rows;
  change.added = std::move(files);
  const std::string& branch = options.commit.snapshot.branch;
  if (options.mode == WriteMode::kOverwritePartitions) remover.RemovePartitions(branch, change);
  if (options.mode != WriteMode::kOverwriteWhere) return;
  change.replaces_all = options.filter.op == Op::kTrue;
  if (!change.replaces_all)
    remover.RemoveWhere(options.filter, options.case_sensitive, branch, change);
}

}  // namespace calve
