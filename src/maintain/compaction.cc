#include "maintain/compaction.h"

#include <algorithm>
#include <unordered_map>

#include "files/data_writer.h"
#include "table/define/definition.h"
#include "table/read/manifests.h"
#include "table/write/file_rewriter.h"
#include "table/write/live_files.h"
#include "table/write/row_editor.h"

namespace calve::maintain {
namespace {

using table::IdentityOf;
using table::ScanTask;
using Group = std::vector<ScanTask>;

constexpr int kMostSmallManifests = 4;
// If concurrent writers invalidate this many rounds, the rest waits for the next compaction.
constexpr int kMostRounds = 5;

int64_t BytesOf(const Group& group) {
  int64_t bytes = 0;
  for (const ScanTask& task : group) bytes += task.file.bytes;
  return bytes;
}

bool HasManySmallManifests(const Table& table, const ManifestFiles& manifests, int fewest_files) {
  return table::CountSmallManifests(manifests, *table.metadata) >
         std::max(kMostSmallManifests, fewest_files);
}

// Tells whether a file's deletes alone are a reason to rewrite it.
using DeleteTest = bool (*)(const ScanTask&);

bool HasDeletes(const ScanTask& task) { return !task.deletes.empty(); }

bool HasManyDeletes(const ScanTask& task) {
  int64_t deleted = 0;
  for (const auto& file : task.deletes) deleted += file->rows;
  return deleted * 5 >= task.file.rows;
}

// Leaves out files that dwarf the rest, or small appends would cause their rewrite again and again.
void SkipLargeFiles(Group& group, DeleteTest is_due) {
  std::ranges::sort(group, {},
                    [&](const ScanTask& task) { return is_due(task) ? 0 : task.file.bytes; });
  for (int64_t rest = BytesOf(group); !group.empty() && !is_due(group.back()); group.pop_back()) {
    const int64_t largest = group.back().file.bytes;
    rest -= largest;
    if (largest < 32 * kMiB || largest <= 4 * rest) return;
  }
}

void SkipHigherTiers(Group& group, DeleteTest is_due) {
  constexpr int kGrowth = 4;
  std::ranges::sort(group, {},
                    [&](const ScanTask& task) { return is_due(task) ? 0 : task.file.rows; });
  int64_t rows = 0;
  for (const ScanTask& task : group) rows += task.file.rows;
  for (; !group.empty() && !is_due(group.back()) && rows < kGrowth * group.back().file.rows;
       group.pop_back())
    rows -= group.back().file.rows;
}

std::vector<Group> GroupsOf(const std::vector<ScanTask>& tasks, const TableMetadata& table,
                            const CompactionOptions& options) {
  const auto is_foreign = [](const Type& type) { return type.id == TypeId::kForeign; };
  if (AnyType(StructOf(table.CurrentSchema().fields), is_foreign)) return {};
  const int64_t target = GetInteger(table.properties, "write.target-file-size-bytes", 512 * kMiB);
  const DeleteTest is_due = options.is_mirror ? HasManyDeletes : HasDeletes;
  std::map<std::pair<int, std::string>, Group> partitions;
  for (const ScanTask& task : tasks) {
    if (is_due(task) || task.file.bytes < target / 4 * 3)
      partitions[{task.file.spec_id, KeyOf(task.file.partition)}].push_back(task);
  }
  // A group is sorted as a whole, so its size bounds the spill.
  constexpr int64_t kGroupBytes = 8192 * kMiB;
  std::vector<Group> groups;
  for (auto& [partition, files] : partitions) {
    (options.in_tiers ? SkipHigherTiers : SkipLargeFiles)(files, is_due);
    std::ranges::sort(files, {}, [](const ScanTask& task) {
      return std::tie(task.sequence_number, task.file.path);
    });
    int64_t bytes = kGroupBytes;
    for (ScanTask& task : files) {
      if (bytes >= kGroupBytes) {
        groups.emplace_back();
        bytes = 0;
      }
      bytes += task.file.bytes;
      groups.back().push_back(std::move(task));
    }
  }
  std::erase_if(groups, [&](const Group& group) {
    const int64_t files_after = 1 + (BytesOf(group) / std::max<int64_t>(target, 1));
    return std::ranges::none_of(group, is_due) &&
           std::ssize(group) < files_after + options.fewest_files - 1;
  });
  return groups;
}

std::set<std::string> DeletesOf(const ScanTask& task) {
  std::set<std::string> identities;
  for (const auto& file : task.deletes) identities.insert(IdentityOf(*file));
  return identities;
}

// Returns the delete files that no data file needs once `groups` are rewritten. A rewrite covers
// only the deletes that its tasks had when they were planned.
std::set<std::string> DanglingDeletes(const CurrentFiles& files, const std::vector<Group>& groups) {
  std::unordered_map<std::string_view, std::set<std::string>> applied;
  for (const Group& group : groups) {
    for (const ScanTask& task : group) applied[task.file.path] = DeletesOf(task);
  }
  std::set<std::string> dangling;
  for (const DataFile& file : files.deletes) dangling.insert(IdentityOf(file));
  for (const ScanTask& task : files.data) {
    for (const std::string& deletes : DeletesOf(task)) {
      if (!applied[task.file.path].contains(deletes)) dangling.erase(deletes);
    }
  }
  return dangling;
}

bool IsByValue(const std::shared_ptr<const DataFile>& deletes) {
  return deletes->content == Content::kEqualityDeletes;
}

// Whether a rewrite planned on `then` is still valid for `now`. Its output keeps the starting
// sequence number, so equality deletes that were added since apply to the output too.
bool IsUnchanged(const ScanTask& then, const ScanTask& now) {
  std::set<std::string> earlier = DeletesOf(then);
  const bool only_equality = std::ranges::all_of(now.deletes, [&](const auto& file) {
    return earlier.erase(IdentityOf(*file)) > 0 || IsByValue(file);
  });
  return only_equality && earlier.empty() && then.file.first_row_id == now.file.first_row_id;
}

class Compaction {
 public:
  explicit Compaction(const CompactionOptions& options) : options_(options) {}

  table::Change Plan(const Table& table) {
    live_.Update(table, kMainBranch, expr::Constant(true));
    for (Rewrite& rewrite : done_) {
      if (options_.is_mirror && CarryDeletes(rewrite)) has_carried_ = true;
    }
    if (DropOutdated(table)) has_lost_work_ = true;
    if (has_lost_work_ || has_carried_ || rounds_ == 0 || NeedsRemovedDeletes()) {
      const CurrentFiles files{live_.manifests(), live_.AllData(), live_.AllDeletes()};
      // A retry leaves newly added files alone, or a steady writer could keep it from committing.
      if ((has_lost_work_ || rounds_ == 0) && rounds_ < kMostRounds) {
        RewriteRest(table, files);
        ++rounds_;
      }
      Gather(files);
      has_lost_work_ = has_carried_ = false;
    }
    live_.MarkSeen();

    table::Change change = table::ChangeBy(table::EmptyCommit(*table.metadata), table);
    change.added = gathered_.added;
    change.removed = gathered_.removed;
    change.sequence_numbers = gathered_.sequence_numbers;
    change.summary = options_.summary;
    change.compacts = !change.removed->empty() ||
                      HasManySmallManifests(table, live_.manifests(), options_.fewest_files);
    return change;
  }

 private:
  struct Rewrite {
    std::shared_ptr<const TableMetadata> start;
    Group inputs;
    DataFiles outputs;
    // Has the outputs, and removes the rows that the inputs have lost since.
    table::RowEditor late_deletes;
  };

  // Brings the rewrite up to date with what its inputs have lost, and returns whether there was
  // any.
  bool CarryDeletes(Rewrite& rewrite) const {
    const Table& table = rewrite.late_deletes.table();
    table::FileRewriter files(table);
    table::RowEditor inputs(table, rewrite.inputs);
    Group remaining;
    bool has_changed = false;
    for (size_t i = 0; i < rewrite.inputs.size(); ++i) {
      const ScanTask& then = rewrite.inputs[i];
      const ScanTask* now = live_.Find(then.file.path);
      if (now != nullptr) remaining.push_back(*now);
      if (now != nullptr && IdentityOf(*now) == IdentityOf(then)) continue;
      has_changed = true;
      files::Positions gone;
      if (now == nullptr) {
        gone.addRange(0, then.file.rows);
      } else {
        gone = files.deletes().PositionsOf(now->file, now->deletes);
        // Deletes that were undone, or that go by value, are left to DropOutdated.
        if (!files.deletes().PositionsOf(then.file, then.deletes).isSubset(gone) ||
            std::ranges::any_of(now->deletes, IsByValue) ||
            then.file.first_row_id != now->file.first_row_id)
          return false;
      }
      inputs.Remove(i, gone);
    }
    if (!has_changed) return false;
    const Schema& schema = rewrite.start->CurrentSchema();
    const std::vector<int>& ids = schema.identifier_field_ids;
    const Fields key =
        ids.empty() ? schema.fields : Project(schema.fields, {ids.begin(), ids.end()});
    table::RowEditor outputs = rewrite.late_deletes;  // A failure must leave the rewrite as it was.
    table::InChunks(inputs.RemovedRows().Read(key), [&](Batch keys) {
      keys.columns.pop_back();
      return outputs.RemoveByKey(key, keys, {}).has_value();
    });
    rewrite.inputs = std::move(remaining);
    rewrite.late_deletes = std::move(outputs);
    return true;
  }

  void Gather(const CurrentFiles& files) {
    std::vector<Group> groups;
    DataFiles added;
    table::FileSet removed;
    std::map<std::string, int64_t> sequence_numbers;
    for (const Rewrite& rewrite : done_) {
      if (!files.deletes.empty()) groups.push_back(rewrite.inputs);
      for (const ScanTask& task : rewrite.inputs) removed.insert(IdentityOf(task.file));
      table::Change late;
      rewrite.late_deletes.ApplyTo(late);
      DataFiles outputs = rewrite.outputs;
      std::erase_if(outputs, [&](const auto& file) { return late.removed->contains(file.path); });
      outputs.insert(outputs.end(), late.added->begin(), late.added->end());
      for (const DataFile& file : outputs) {
        added.push_back(file);
        if (file.content == Content::kData)
          sequence_numbers[file.path] = rewrite.start->CurrentSnapshot()->sequence_number;
      }
    }
    if (!files.deletes.empty()) removed.merge(DanglingDeletes(files, groups));
    gathered_ = {.added = std::make_shared<DataFiles>(std::move(added)),
                 .removed = std::make_shared<table::FileSet>(std::move(removed)),
                 .sequence_numbers =
                     std::make_shared<std::map<std::string, int64_t>>(std::move(sequence_numbers))};
  }

  // Whether another writer's rewrite or rollback has added a data file that needs one of the delete
  // files that this compaction would remove.
  bool NeedsRemovedDeletes() const {
    return std::ranges::any_of(live_.changed(), [&](const std::string& path) {
      const ScanTask* task = live_.Find(path);
      return task != nullptr && !gathered_.removed->contains(path) &&
             std::ranges::any_of(task->deletes, [&](const auto& file) {
               return gathered_.removed->contains(IdentityOf(*file));
             });
    });
  }

  // Discards the rewrites that other writers have invalidated, and returns whether there were any.
  bool DropOutdated(const Table& table) {
    std::set<std::optional<int64_t>> ancestors;
    for (const Snapshot* snapshot : table.metadata->Ancestry(table.metadata->CurrentSnapshot()))
      ancestors.insert({snapshot->id, snapshot->parent_id});
    const auto is_unchanged = [&](const ScanTask& then) {
      const ScanTask* now = live_.Find(then.file.path);
      return now != nullptr && IsUnchanged(then, *now);
    };
    const bool inputs_changed = std::ranges::any_of(live_.changed(), [&](const std::string& path) {
      return gathered_.removed->contains(path);
    });
    std::map<const TableMetadata*, bool> still_fits;
    return std::erase_if(done_, [&](const Rewrite& rewrite) {
             const TableMetadata& start = *rewrite.start;
             const auto [fits, is_new] = still_fits.try_emplace(&start);
             if (is_new)
               fits->second = ancestors.contains(start.CurrentSnapshot()->id) &&
                              files::FilesFit(start, *table.metadata);
             return !fits->second ||
                    (inputs_changed && !std::ranges::all_of(rewrite.inputs, is_unchanged));
           }) > 0;
  }

  void RewriteRest(const Table& table, const CurrentFiles& files) {
    std::set<std::string_view> taken;
    for (const Rewrite& rewrite : done_) {
      for (const ScanTask& task : rewrite.inputs) taken.insert(task.file.path);
    }
    std::vector<ScanTask> rest = files.data;
    std::erase_if(rest, [&](const ScanTask& task) { return taken.contains(task.file.path); });
    const std::vector<Group> groups = GroupsOf(rest, *table.metadata, options_);
    std::vector<DataFiles> outputs(groups.size());
    table::FileRewriter rewriter(table);
    rewriter.ForEach(groups.size(), [&](size_t i) { outputs[i] = rewriter.Rewrite(groups[i]); });
    for (size_t i = 0; i < groups.size(); ++i) {
      Group tasks;
      for (const DataFile& file : outputs[i]) tasks.push_back({.file = file});
      done_.push_back({table.metadata, groups[i], outputs[i], {table, std::move(tasks)}});
    }
  }

  const CompactionOptions& options_;
  table::LiveFiles live_;
  bool has_lost_work_ = false;
  bool has_carried_ = false;
  table::Change gathered_;  // Only its files and their sequence numbers are set.
  int rounds_ = 0;
  std::vector<Rewrite> done_;
};

}  // namespace

CurrentFiles CurrentFilesOf(const Table& table) {
  table::LiveFiles live;
  live.Update(table, kMainBranch, expr::Constant(true));
  return {live.manifests(), live.AllData(), live.AllDeletes()};
}

CompactionPlan::CompactionPlan(const Table& table, const CurrentFiles& files)
    : groups(GroupsOf(files.data, *table.metadata, {})),
      dangling_deletes(DanglingDeletes(files, groups)),
      merges_manifests(HasManySmallManifests(table, files.manifests, 0)) {}

table::CommitResult Compact(Catalog& catalog, const Table& table,
                            const CompactionOptions& options) {
  Compaction compaction(options);
  return table::CommitChange(
      catalog, table, [&](const Table& base) { return compaction.Plan(base); },
      options.on_conflict);
}

}  // namespace calve::maintain
