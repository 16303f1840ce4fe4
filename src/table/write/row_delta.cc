#include "table/write/row_delta.h"

#include <algorithm>

#include "columns/keys/partitioner.h"
#include "files/positions.h"
#include "table/read/manifests.h"

namespace calve::table {
namespace {

constexpr std::string_view kDeleteMode = "write.delete.mode";

bool MergesOnRead(const TableMetadata& table, std::string_view property) {
  const std::string mode = Lower(GetText(table.properties, property, "copy-on-write"));
  if (mode != "copy-on-write" && mode != "merge-on-read")
    Fail(kInvalid, "the table's {} must be copy-on-write or merge-on-read, not '{}'", property,
         mode);
  return mode == "merge-on-read" && table.format_version >= 2;
}

}  // namespace

RowRemover::Outcome RowRemover::Work(const ScanTask& task, const Finder& find, bool merges_on_read,
                                     const Table& table, FileRewriter& files) {
  const std::optional<files::Positions> found = find(task, files);
  if (found && found->isEmpty()) return {};
  Outcome outcome{.rows = task.file.rows};
  if (found || !task.deletes.empty())
    outcome.rows =
        static_cast<int64_t>(found ? found->cardinality() : files.Find(task).cardinality());
  // Each new delete file holds all that earlier ones for its data file did.
  for (const auto& deletes : task.deletes) {
    if (TargetOf(*deletes)) outcome.removed.push_back(IdentityOf(*deletes));
  }
  if (found) {
    const files::Positions gone = *found | files.PositionDeletesOf(task);
    const bool some_stay = std::cmp_less(gone.cardinality(), task.file.rows) ||
                           std::cmp_greater_equal(gone.maximum(), task.file.rows);
    if (some_stay && merges_on_read) {
      outcome.added = {
          files::WriteDeletes(task.file, gone, *table.metadata, *table.storage, *table.runtime)};
      return outcome;
    }
    if (some_stay) outcome.added = files.Rewrite({task}, &*found);
  }
  outcome.removed.push_back(IdentityOf(task.file));
  return outcome;
}

void RowRemover::Remove(const LiveFiles& live, Strings paths, const Finder& find,
                        std::string_view mode, Change& change) {
  const TableMetadata& table = *change.staged.metadata;
  const std::pair style(table.format_version, MergesOnRead(table, mode));
  if (style != style_) {
    const FileSet listed(paths.begin(), paths.end());
    for (const auto& [path, outcome] : outcomes_) {
      if (!listed.contains(path)) paths.push_back(path);
    }
  }
  FileRewriter files(change.staged);
  std::vector<Outcome> outcomes(paths.size());
  files.ForEach(paths.size(), [&](size_t i) {
    if (const ScanTask* task = live.Find(paths[i]))
      outcomes[i] = Work(*task, find, style.second, change.staged, files);
  });
  style_ = style;
  for (size_t i = 0; i < paths.size(); ++i) {
    const bool loses_rows = !outcomes[i].added.empty() || !outcomes[i].removed.empty();
    if (outcomes_.erase(paths[i]) > 0 || loses_rows) given_ = nullptr;
    outcomes[i].order = found_++;
    if (loses_rows) outcomes_.emplace(paths[i], std::move(outcomes[i]));
  }
  if (given_ == nullptr || (given_ != change.added && !(given_->empty() && change.added->empty())))
    Gather(change.added);
  change.added = added_;
  change.removed = removed_;
  change.counts.deleted += rows_;
}

void RowRemover::Gather(const std::shared_ptr<const DataFiles>& given) {
  std::vector<const Outcome*> in_order;
  for (const auto& [path, outcome] : outcomes_) in_order.push_back(&outcome);
  std::ranges::sort(in_order, {}, &Outcome::order);
  DataFiles added = *given;
  FileSet removed;
  rows_ = 0;
  for (const Outcome* outcome : in_order) {
    std::ranges::copy(outcome->added, std::back_inserter(added));
    removed.insert(outcome->removed.begin(), outcome->removed.end());
    rows_ += outcome->rows;
  }
  added_ = given;
  if (added.size() > given->size()) added_ = std::make_shared<DataFiles>(std::move(added));
  removed_ = std::make_shared<FileSet>(std::move(removed));
  given_ = given;
}

void RowRemover::RemoveWhere(const Filter& filter, bool case_sensitive, std::string_view branch,
                             Change& change) {
  const Expr bound =
      expr::Bind(filter, change.staged.metadata->CurrentSchema().fields, case_sensitive);
  const auto find = [](const ScanTask& task, FileRewriter& files) {
    return task.residual.op == expr::Op::kTrue ? std::nullopt : std::optional(files.Find(task));
  };
  live_.Update(change.staged, branch, bound);
  Remove(live_, live_.changed(), find, kDeleteMode, change);
  live_.MarkSeen();
}

void RowRemover::RemovePartitions(std::string_view branch, Change& change) {
  const TableMetadata& table = *change.staged.metadata;
  const PartitionSpec& spec = table.DefaultSpec();
  if (change.added->empty()) return;
  if (partitions_.empty()) {
    for (const DataFile& file : *change.added) partitions_.insert(KeyOf(file.partition));
  }
  std::set<int> sources;
  for (const PartitionField& field : spec.fields) sources.insert(field.source_id);
  const Fields columns = Project(table.CurrentSchema().fields, sources);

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
  live_.Update(change.staged, branch, expr::Constant(true));
  Remove(live_, live_.changed(), find, kDeleteMode, change);
  live_.MarkSeen();
}

}  // namespace calve::table
