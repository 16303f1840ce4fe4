#include "table/read/plan.h"

#include <algorithm>

#include "base/threads/pipeline.h"
#include "base/threads/threads.h"
#include "table/read/manifest_planner.h"
#include "table/read/manifests.h"

namespace calve::table {
namespace {

constexpr int64_t kPlanAheadBytes = 16 * kMiB;

// Reads the delete manifests at once, and then gives a Pipeline one job for each data manifest.
class Planner {
 public:
  Planner(const Table& table, ManifestFiles manifests, Expr filter, bool only_added)
      : planner_(table, std::move(filter)), only_added_(only_added) {
    ManifestFiles delete_manifests;
    for (ManifestFile& manifest : manifests) {
      if (planner_.MayHaveMatches(manifest))
        (manifest.holds_deletes ? delete_manifests : manifests_).push_back(std::move(manifest));
    }
    std::vector<DeleteIndex::Entries> entries(delete_manifests.size());
    ConcurrentFor(entries.size(), storage::ThreadsFor(table.metadata_location),
                  [&](size_t i) { entries[i] = planner_.ReadDeletes(delete_manifests[i]); });
    for (const DeleteIndex::Entries& some : entries) deletes_.Add(some, *table.metadata);
  }

  Pipeline<ScanTask>::Job NextJob() {
    if (next_ == manifests_.size()) return nullptr;
    return [this, index = next_++](const Pipeline<ScanTask>::Emit& emit) {
      planner_.ReadData(manifests_[index], only_added_, [&](ScanTask&& task) {
        task.deletes = deletes_.For(task);
        const size_t bytes = sizeof task + (task.file.stats.size() * sizeof(ColumnStats)) +
                             (task.deletes.size() * sizeof(task.deletes[0]));
        emit(std::move(task), static_cast<int64_t>(bytes));
      });
    };
  }

 private:
  ManifestPlanner planner_;
  bool only_added_;
  ManifestFiles manifests_;
  size_t next_ = 0;
  DeleteIndex deletes_;
};

TaskStream Plan(const Table& table, ManifestFiles manifests, const Expr& filter, bool only_added) {
  const auto planner = std::make_shared<Planner>(table, std::move(manifests), filter, only_added);
  const int threads = storage::ThreadsFor(table.metadata_location);
  const auto pipeline = std::make_shared<Pipeline<ScanTask>>(
      [planner] { return planner->NextJob(); }, threads, kPlanAheadBytes);
  return [pipeline] { return pipeline->Next(); };
}

}  // namespace

std::string IdentityOf(const ScanTask& task) {
  Strings deletes;
  for (const auto& file : task.deletes) deletes.push_back(IdentityOf(*file));
  std::ranges::sort(deletes);
  return Format("{} {} {} {}", task.file.path, task.file.first_row_id.value_or(-1),
                task.sequence_number, Join(deletes, " "));
}

TaskStream StreamOf(std::vector<ScanTask> tasks) {
  return [tasks = std::move(tasks), next = size_t{0}]() mutable {
    return next < tasks.size() ? std::optional(std::move(tasks[next++])) : std::nullopt;
  };
}

TaskStream PlanFiles(const Table& table, const Snapshot& snapshot, const Expr& filter) {
  return Plan(table, ReadManifestList(table, snapshot), filter, false);
}

TaskStream PlanScan(const Table& table, const Snapshot& snapshot, const Expr& filter) {
  if (!table.restrictions.planner) return PlanFiles(table, snapshot, filter);
  return [next = table.restrictions.planner(table.metadata, snapshot, filter),
          filter]() -> std::optional<ScanTask> {
    std::optional<catalog::PlannedFile> planned = next();
    if (!planned) return std::nullopt;
    return ScanTask{
        .file = std::move(planned->file),
        .deletes = std::move(planned->deletes),
        .residual = expr::Combine(expr::Op::kAnd, {filter, std::move(planned->residual)})};
  };
}

TaskStream PlanAppends(const Table& table, const std::vector<const Snapshot*>& snapshots,
                       const Expr& filter) {
  std::vector<ManifestFiles> added(snapshots.size());
  ConcurrentFor(snapshots.size(), storage::ThreadsFor(table.metadata_location), [&](size_t i) {
    if (GetText(snapshots[i]->Summary(), "operation") != "append") return;
    std::ranges::copy_if(ReadManifestList(table, *snapshots[i]), std::back_inserter(added[i]),
                         [&](const ManifestFile& manifest) {
                           return manifest.added_snapshot_id == snapshots[i]->id &&
                                  !manifest.holds_deletes;
                         });
  });
  ManifestFiles manifests;
  for (ManifestFiles& some : added) std::ranges::move(some, std::back_inserter(manifests));
  return Plan(table, std::move(manifests), filter, true);
}

}  // namespace calve::table
