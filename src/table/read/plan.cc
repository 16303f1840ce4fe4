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
TaskStream Plan(const Table& table, ManifestFiles all, const Expr& filter, bool only_added) {
  const auto planner = std::make_shared<const ManifestPlanner>(table, filter);
  const int threads = storage::ThreadsFor(table.metadata_location);
  ManifestFiles data;
  ManifestFiles delete_manifests;
  for (ManifestFile& manifest : all) {
    if (planner->MayHaveMatches(manifest))
      (manifest.holds_deletes ? delete_manifests : data).push_back(std::move(manifest));
  }
  std::vector<DeleteIndex::Entries> entries(delete_manifests.size());
  ConcurrentFor(entries.size(), threads,
                [&](size_t i) { entries[i] = planner->ReadDeletes(delete_manifests[i]); });
  const auto deletes = std::make_shared<DeleteIndex>();
  for (const DeleteIndex::Entries& some : entries) deletes->Add(some, *table.metadata);

  auto jobs = [=, data = std::move(data), next = size_t{0}]() mutable -> Pipeline<ScanTask>::Job {
    if (next == data.size()) return nullptr;
    return [=, manifest = std::move(data[next++])](const Pipeline<ScanTask>::Emit& emit) {
      planner->ReadData(manifest, only_added, [&](ScanTask&& task) {
        task.deletes = deletes->For(task);
        const size_t bytes = sizeof task + (task.file.stats.size() * sizeof(ColumnStats)) +
                             (task.deletes.size() * sizeof(task.deletes[0]));
        emit(std::move(task), static_cast<int64_t>(bytes));
      });
    };
  };
  const auto tasks =
      std::make_shared<Pipeline<ScanTask>>(std::move(jobs), threads, kPlanAheadBytes);
  return [tasks] { return tasks->Next(); };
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

std::optional<int64_t> ListedRows(const Table& table, const Snapshot& snapshot) {
  const Properties summary = snapshot.Summary();
  const auto total = ParseNumber<int64_t>(GetText(summary, "total-records"));
  if (table.restrictions.planner || !total || GetText(summary, "total-delete-files", "0") != "0")
    return std::nullopt;
  Int128 rows = 0;
  for (const ManifestFile& manifest : ReadManifestList(table, snapshot)) {
    if (!manifest.MayHaveLiveFiles()) continue;
    // Writers of the time before sequence numbers gave -1 as the rows of an uncounted file.
    if (manifest.min_sequence_number == 0) return std::nullopt;
    const int64_t added = manifest.added.rows.value_or(-1);
    const int64_t existing = manifest.existing.rows.value_or(-1);
    if (manifest.holds_deletes || added < manifest.added.files.value_or(INT64_MAX) ||
        existing < manifest.existing.files.value_or(INT64_MAX))
      return std::nullopt;
    rows += Int128{added} + existing;
  }
  return rows == *total ? total : std::nullopt;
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
