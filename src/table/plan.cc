#include "table/plan.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "base/pipeline.h"
#include "base/threads.h"
#include "catalog/scan_planner.h"
#include "expr/bounds.h"
#include "storage/location.h"
#include "table/manifests.h"

namespace calve {
namespace {

constexpr int64_t kPlannedBytes = 16 * kMiB;

size_t PositionOf(const PartitionSpec& spec, int partition_field_id) {
  return std::ranges::find(spec.fields, partition_field_id, &PartitionField::id) -
         spec.fields.begin();
}

// Finds the delete files that apply to a data file, by the spec's rules of scope.
class DeleteIndex {
 public:
  void Add(ManifestEntry entry, const TableMetadata& table) {
    const DataFile& file = entry.file;
    Entries* scope = &global_;
    if (const auto target = TargetOf(file)) {
      scope = &by_data_file_[std::string(PathPart(*target))];
    } else if (file.content == Content::kPositionDeletes ||
               !table.SpecById(file.spec_id).IsUnpartitioned()) {
      scope = &by_partition_[PartitionKey(file)];
    }
    scope->push_back({.sequence_number = entry.sequence_number.value_or(0),
                      .file = std::make_shared<DataFile>(std::move(entry.file))});
  }

  DeleteFiles For(const ManifestEntry& data) const {
    DeleteFiles found;
    const auto add = [&](const Entries& entries) {
      for (const auto& [sequence_number, file] : entries) {
        // A position delete can hit rows of its own commit; an equality delete cannot.
        if (file->content == Content::kEqualityDeletes ? data.sequence_number < sequence_number
                                                       : data.sequence_number <= sequence_number)
          found.push_back(file);
      }
    };
    const auto add_from = [&](const auto& scopes, const std::string& key) {
      if (const auto scope = scopes.find(key); scope != scopes.end()) add(scope->second);
    };
    add(global_);
    if (!by_partition_.empty()) add_from(by_partition_, PartitionKey(data.file));
    if (!by_data_file_.empty()) add_from(by_data_file_, std::string(PathPart(data.file.path)));
    if (std::ranges::any_of(found, &DataFile::IsDeletionVector)) {
      std::erase_if(found, [](const auto& file) {
        return file->content == Content::kPositionDeletes && !file->IsDeletionVector();
      });
    }
    return found;
  }

 private:
  struct Entry {
    int64_t sequence_number;
    std::shared_ptr<const DataFile> file;
  };
  using Entries = std::vector<Entry>;

  static std::string PartitionKey(const DataFile& file) {
    return std::to_string(file.spec_id) + ":" + KeyOf(file.partition);
  }

  Entries global_;
  std::unordered_map<std::string, Entries> by_partition_;
  std::unordered_map<std::string, Entries> by_data_file_;
};

class Planner {
 public:
  Planner(Table table, ManifestFiles manifests, Expr filter, bool only_added)
      : table_(std::move(table)), filter_(std::move(filter)), only_added_(only_added) {
    ManifestFiles delete_manifests;
    for (ManifestFile& manifest : manifests) {
      const PartitionSpec& spec = table_.metadata->SpecById(manifest.spec_id);
      if (!partition_filters_.contains(spec.id))
        partition_filters_[spec.id] = ProjectOnto(spec, filter_);
      if (MayHaveMatches(manifest, spec))
        (manifest.holds_deletes ? delete_manifests : manifests_).push_back(std::move(manifest));
    }
    IndexDeletes(delete_manifests);
  }

  const ManifestFiles& manifests() const { return manifests_; }

  void Plan(const ManifestFile& manifest, const Pipeline<ScanTask>::Emit& emit) const {
    const PartitionSpec& spec = table_.metadata->SpecById(manifest.spec_id);
    EntryFilter wanted{.columns = FieldIdsOf(filter_)};
    if (filter_.op != Op::kTrue) {
      wanted.keep = [&](const DataFile& file) {
        return PartitionMayMatch(file, spec) && MayMatch(filter_, BoundsIn(file, spec));
      };
    }
    ReadManifest(table_, manifest, wanted, [&](ManifestEntry&& entry) {
      if (entry.file.content != Content::kData)
        Fail(kCorrupt, "it lists a delete file among data files");
      if (only_added_ &&
          (entry.status != EntryStatus::kAdded || entry.snapshot_id != manifest.added_snapshot_id))
        return;
      ScanTask task{.sequence_number = entry.sequence_number.value_or(0),
                    .deletes = deletes_.For(entry),
                    .residual = Residual(filter_, BoundsIn(entry.file, spec))};
      const size_t bytes = sizeof task + (entry.file.stats.size() * sizeof(ColumnStats)) +
                           (task.deletes.size() * sizeof(task.deletes[0])) +
                           (task.residual.values.size() * sizeof(Value));
      task.file = std::move(entry.file);
      emit(std::move(task), static_cast<int64_t>(bytes));
    });
  }

 private:
  static BoundsLookup BoundsIn(const DataFile& file, const PartitionSpec& spec) {
    return [&](const Expr& predicate) {
      for (size_t i = 0; i < spec.fields.size(); ++i) {
        const PartitionField& field = spec.fields[i];
        if (field.source_id == predicate.field_id && field.transform.kind == Transform::kIdentity)
          return BoundsOf(file.partition[i]);
      }
      // A stored lineage column holds null for "inherited".
      if (predicate.field_id >= kLastUpdatedColumnId) return Bounds{};
      const ColumnStats* stats = file.StatsOf(predicate.field_id);
      Bounds bounds = BoundsOf(stats, predicate.type);
      // Java leaves the rows whose struct is null out of some of its fields' counts.
      if (stats != nullptr && stats->values != file.rows) bounds.may_have_nulls = true;
      return bounds;
    };
  }

  bool MayHaveMatches(const ManifestFile& manifest, const PartitionSpec& spec) const {
    return manifest.MayHaveLiveFiles() &&
           MayMatch(partition_filters_.at(spec.id), [&](const Expr& predicate) {
             const size_t position = PositionOf(spec, predicate.field_id);
             return position < manifest.partitions.size()
                        ? BoundsOf(manifest.partitions[position], predicate.type)
                        : Bounds{};
           });
  }

  bool PartitionMayMatch(const DataFile& file, const PartitionSpec& spec) const {
    return MayMatch(partition_filters_.at(spec.id), [&](const Expr& predicate) {
      return BoundsOf(file.partition[PositionOf(spec, predicate.field_id)]);
    });
  }

  void IndexDeletes(const ManifestFiles& manifests) {
    std::vector<std::vector<ManifestEntry>> entries(manifests.size());
    ConcurrentFor(manifests.size(), ThreadsFor(table_.metadata_location), [&](size_t i) {
      const PartitionSpec& spec = table_.metadata->SpecById(manifests[i].spec_id);
      ReadManifest(table_, manifests[i], {}, [&](ManifestEntry&& entry) {
        if (entry.file.content == Content::kData)
          Fail(kCorrupt, "it lists a data file among delete files");
        if (PartitionMayMatch(entry.file, spec)) entries[i].push_back(std::move(entry));
      });
    });
    for (std::vector<ManifestEntry>& some : entries) {
      for (ManifestEntry& entry : some) deletes_.Add(std::move(entry), *table_.metadata);
    }
  }

  Table table_;
  Expr filter_;
  bool only_added_;
  std::map<int, Expr> partition_filters_;
  ManifestFiles manifests_;
  DeleteIndex deletes_;
};

TaskStream Run(const Table& table, ManifestFiles manifests, const Expr& filter, bool only_added) {
  const auto planner =
      std::make_shared<const Planner>(table, std::move(manifests), filter, only_added);
  const auto jobs = [planner, next = size_t{0}]() mutable -> Pipeline<ScanTask>::Job {
    if (next == planner->manifests().size()) return nullptr;
    return [planner, index = next++](const auto& emit) {
      planner->Plan(planner->manifests()[index], emit);
    };
  };
  return
      [pipeline = std::make_shared<Pipeline<ScanTask>>(jobs, ThreadsFor(table.metadata_location),
                                                       kPlannedBytes)] { return pipeline->Next(); };
}

}  // namespace

TaskStream StreamOf(std::vector<ScanTask> tasks) {
  return [tasks = std::move(tasks), next = size_t{0}]() mutable {
    return next < tasks.size() ? std::optional(std::move(tasks[next++])) : std::nullopt;
  };
}

TaskStream PlanFiles(const Table& table, const Snapshot& snapshot, const Expr& filter) {
  return Run(table, ReadManifestList(table, snapshot), filter, false);
}

TaskStream PlanScan(const Table& table, const Snapshot& snapshot, const Expr& filter) {
  if (!table.restrictions.planner) return PlanFiles(table, snapshot, filter);
  return [next = table.restrictions.planner->Plan(table.metadata, snapshot, filter),
          filter]() -> std::optional<ScanTask> {
    std::optional<PlannedFile> planned = next();
    if (!planned) return std::nullopt;
    return ScanTask{.file = std::move(planned->file),
                    .deletes = std::move(planned->deletes),
                    .residual = Combine(Op::kAnd, {filter, std::move(planned->residual)})};
  };
}

TaskStream PlanAppends(const Table& table, const std::vector<const Snapshot*>& snapshots,
                       const Expr& filter) {
  std::vector<ManifestFiles> added(snapshots.size());
  ConcurrentFor(snapshots.size(), ThreadsFor(table.metadata_location), [&](size_t i) {
    if (GetText(snapshots[i]->Summary(), "operation") != "append") return;
    std::ranges::copy_if(ReadManifestList(table, *snapshots[i]), std::back_inserter(added[i]),
                         [&](const ManifestFile& manifest) {
                           return manifest.added_snapshot_id == snapshots[i]->id &&
                                  !manifest.holds_deletes;
                         });
  });
  ManifestFiles manifests;
  for (ManifestFiles& some : added) std::ranges::move(some, std::back_inserter(manifests));
  return Run(table, std::move(manifests), filter, true);
}

}  // namespace calve
