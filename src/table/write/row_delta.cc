#include "table/write/row_delta.h"

#include <algorithm>

#include "columns/keys/partitioner.h"
#include "files/positions.h"
#include "table/read/manifests.h"

namespace calve::table {
namespace {

bool MergesOnRead(const TableMetadata& table, std::string_view property) {
  const std::string mode = Lower(GetText(table.properties, property, "copy-on-write"));
  if (mode != "copy-on-write" && mode != "merge-on-read")
    Fail(kInvalid, "the table's {} must be copy-on-write or merge-on-read, not '{}'", property,
         mode);
  return mode == "merge-on-read" && table.format_version >= 2;
}

}  // namespace

RowDelta::Removal RowDelta::RemoveFrom(const ScanTask& task, const Finder& find,
                                       bool merges_on_read, const Table& table,
                                       FileRewriter& files) {
  const std::optional<files::Positions> found = find(task, files);
  if (found && found->isEmpty()) return {};
  Removal removal{.rows = task.file.rows};
  if (found || !task.deletes.empty())
    removal.rows =
        static_cast<int64_t>(found ? found->cardinality() : files.Find(task).cardinality());
  // Each new delete file holds all that earlier ones for its data file did.
  for (const auto& deletes : task.deletes) {
    if (ReferencedDataFile(*deletes)) removal.removed.push_back(IdentityOf(*deletes));
  }
  if (found) {
    const files::Positions gone = *found | files.deletes().PositionsOf(task.file, task.deletes);
    const bool some_stay = std::cmp_less(gone.cardinality(), task.file.rows) ||
                           std::cmp_greater_equal(gone.maximum(), task.file.rows);
    if (some_stay && merges_on_read) {
      removal.added = {
          files::WriteDeletes(task.file, gone, *table.metadata, *table.storage, *table.runtime)};
      return removal;
    }
    if (some_stay) removal.added = files.Rewrite({task}, &*found);
  }
  removal.removed.push_back(IdentityOf(task.file));
  return removal;
}

void RowDelta::Reset(DataFiles rows_to_add) {
  rows_to_add_ = std::make_shared<DataFiles>(std::move(rows_to_add));
  partitions_.clear();
  removals_.clear();
  added_ = nullptr;
}

void RowDelta::Add(DataFiles more) {
  more.insert(more.begin(), rows_to_add_->begin(), rows_to_add_->end());
  rows_to_add_ = std::make_shared<DataFiles>(std::move(more));
  partitions_.clear();
  added_ = nullptr;
}

void RowDelta::Remove(const Table& table, Strings paths, const Finder& find,
                      std::string_view mode_property) {
  const TableMetadata& metadata = *table.metadata;
  const std::pair style(metadata.format_version, MergesOnRead(metadata, mode_property));
  if (style != style_) {
    const FileSet listed(paths.begin(), paths.end());
    for (const auto& [path, removal] : removals_) {
      if (!listed.contains(path)) paths.push_back(path);
    }
  }
  std::vector<const ScanTask*> tasks;
  tasks.reserve(paths.size());
  for (const std::string& path : paths) tasks.push_back(live_.Find(path));
  RemoveFromEach(table, paths, tasks, find, style.second);
  style_ = style;
}

void RowDelta::Remove(const Table& table, const std::vector<ScanTask>& tasks, const Finder& find,
                      std::string_view mode_property) {
  Strings paths;
  std::vector<const ScanTask*> pointers;
  for (const ScanTask& task : tasks) {
    paths.push_back(task.file.path);
    pointers.push_back(&task);
  }
  RemoveFromEach(table, paths, pointers, find, MergesOnRead(*table.metadata, mode_property));
}

void RowDelta::RemoveFromEach(const Table& table, const Strings& paths,
                              const std::vector<const ScanTask*>& tasks, const Finder& find,
                              bool merges_on_read) {
  FileRewriter files(table);
  std::vector<Removal> removals(paths.size());
  files.ForEach(paths.size(), [&](size_t i) {
    if (tasks[i] != nullptr)
      removals[i] = RemoveFrom(*tasks[i], find, merges_on_read, table, files);
  });
  for (size_t i = 0; i < paths.size(); ++i) {
    const bool loses_rows = !removals[i].added.empty() || !removals[i].removed.empty();
    if (removals_.erase(paths[i]) > 0 || loses_rows) added_ = nullptr;
    removals[i].order = next_order_++;
    if (loses_rows) removals_.emplace(paths[i], std::move(removals[i]));
  }
}

void RowDelta::ApplyTo(Change& change) {
  if (added_ == nullptr) Gather();
  change.added = added_;
  change.removed = removed_;
  change.counts.deleted = deleted_rows_;
}

void RowDelta::Gather() {
  std::vector<const Removal*> in_order;
  for (const auto& [path, removal] : removals_) in_order.push_back(&removal);
  std::ranges::sort(in_order, {}, &Removal::order);
  DataFiles added;
  FileSet removed;
  deleted_rows_ = 0;
  for (const Removal* removal : in_order) {
    std::ranges::copy(removal->added, std::back_inserter(added));
    removed.insert(removal->removed.begin(), removal->removed.end());
    deleted_rows_ += removal->rows;
  }
  // A new file that is removed again never enters the table.
  DataFiles all = *rows_to_add_;
  const bool lost_some =
      std::erase_if(all, [&](const DataFile& file) { return removed.erase(IdentityOf(file)); }) > 0;
  removed_ = std::make_shared<FileSet>(std::move(removed));
  added_ = rows_to_add_;
  if (added.empty() && !lost_some) return;
  std::ranges::move(added, std::back_inserter(all));
  added_ = std::make_shared<DataFiles>(std::move(all));
}

void RowDelta::RemoveFromChanged(const Table& table, std::string_view branch, const Expr& filter,
                                 const Finder& find) {
  live_.Update(table, branch, filter);
  Remove(table, live_.changed(), find, "write.delete.mode");
  live_.MarkSeen();
}

void RowDelta::RemoveWhere(const Table& table, std::string_view branch, const Expr& filter) {
  RemoveFromChanged(table, branch, filter, [](const ScanTask& task, FileRewriter& files) {
    return task.residual.op == expr::Op::kTrue ? std::nullopt : std::optional(files.Find(task));
  });
}

void RowDelta::RemovePartitions(const Table& table, std::string_view branch) {
  const PartitionSpec& spec = table.metadata->DefaultSpec();
  if (rows_to_add_->empty()) return;
  if (partitions_.empty()) {
    for (const DataFile& file : *rows_to_add_) partitions_.insert(KeyOf(file.partition));
  }
  std::set<int> sources;
  for (const PartitionField& field : spec.fields) sources.insert(field.source_id);
  const Fields columns = Project(table.metadata->CurrentSchema().fields, sources);

  // A file from before the partitioning changed can have rows of any partition.
  const auto choose = [&](const Batch& batch, Mask& mask) {
    const columns::Grouping grouping = columns::GroupByPartition({batch}, spec, columns);
    for (const auto& [tuple, first, rows] : grouping.groups) {
      if (partitions_.contains(KeyOf(tuple))) continue;
      for (const int32_t row : std::span(grouping.order).subspan(first, rows)) mask[row] = 0;
    }
  };
  const auto find = [&](const ScanTask& task,
                        FileRewriter& files) -> std::optional<files::Positions> {
    if (task.file.spec_id != spec.id) return files.Find(task, columns, choose);
    if (partitions_.contains(KeyOf(task.file.partition))) return std::nullopt;
    return files::Positions();
  };
  RemoveFromChanged(table, branch, expr::Constant(true), find);
}

}  // namespace calve::table
