#include "table/read/changed_files.h"

#include <algorithm>
#include <mutex>

#include "base/threads/threads.h"
#include "table/read/manifest_planner.h"
#include "table/read/manifests.h"

namespace calve::table {
namespace {

enum Side { kBefore, kAfter };

struct Listed {
  ManifestFile manifest;
  std::array<bool, 2> is_in{};  // By Side.
};

struct SharedDeletes {
  SharedDeletes(const Table& table, const Fields& schema)
      : context(table.metadata, schema, table.storage) {}

  files::ReadContext context;
  files::DeleteLoader loader{context};
};

std::set<std::string> IdentitiesOf(const files::DeleteFiles& deletes) {
  std::set<std::string> identities;
  for (const auto& file : deletes) identities.insert(IdentityOf(*file));
  return identities;
}

class Differ {
 public:
  Differ(const Table& table, const Fields& schema)
      : table_(table),
        planner_(table, expr::Constant(true)),
        deletes_(std::make_shared<SharedDeletes>(table, schema)) {}

  void AddDifference(const Snapshot* from, const Snapshot* to) {
    std::map<std::string, Listed> by_identity;
    for (const auto& [side, snapshot] : {std::pair(kBefore, from), std::pair(kAfter, to)}) {
      if (snapshot == nullptr) continue;
      for (const ManifestFile& manifest :
           ReadManifestList(table_, *snapshot, IfMaybeTruncated::kFail))
        by_identity.try_emplace(IdentityOf(manifest), Listed{manifest}).first->second.is_in[side] =
            true;
    }
    std::vector<Listed> data;
    std::vector<Listed> deletes;
    for (auto& [identity, listed] : by_identity) {
      if (listed.manifest.MayHaveLiveFiles())
        (listed.manifest.holds_deletes ? deletes : data).push_back(std::move(listed));
    }
    // Only other deletes can change the files of a manifest that both snapshots have.
    const auto is_shared = [](const Listed& listed) {
      return listed.is_in[kBefore] && listed.is_in[kAfter];
    };
    if (std::ranges::all_of(deletes, is_shared)) std::erase_if(data, is_shared);
    for (auto& [path, sides] : TasksOf(data, IndexesOf(deletes)))
      Compare(sides[kBefore], sides[kAfter]);
  }

  ChangedFiles Finish() { return std::move(changed_); }

 private:
  using Indexes = std::array<DeleteIndex, 2>;
  using TasksByPath = std::map<std::string, std::array<std::vector<ScanTask>, 2>>;

  int threads() const { return storage::ThreadsFor(table_.metadata_location); }

  Indexes IndexesOf(const std::vector<Listed>& manifests) const {
    std::vector<DeleteIndex::Entries> entries(manifests.size());
    ConcurrentFor(manifests.size(), threads(),
                  [&](size_t i) { entries[i] = planner_.ReadDeletes(manifests[i].manifest); });
    Indexes indexes;
    for (size_t i = 0; i < manifests.size(); ++i) {
      for (const Side side : {kBefore, kAfter}) {
        if (manifests[i].is_in[side]) indexes[side].Add(entries[i], *table_.metadata);
      }
    }
    return indexes;
  }

  TasksByPath TasksOf(const std::vector<Listed>& manifests, const Indexes& indexes) const {
    TasksByPath tasks;
    std::mutex mutex;
    ConcurrentFor(manifests.size(), threads(), [&](size_t i) {
      const auto& [manifest, is_in] = manifests[i];
      planner_.ReadData(manifest, false, [&](ScanTask&& task) {
        const std::array deletes = {indexes[kBefore].For(task), indexes[kAfter].For(task)};
        if (is_in[kBefore] && is_in[kAfter] && deletes[kBefore] == deletes[kAfter]) return;
        task.file.stats = std::vector<ColumnStats>();
        const std::scoped_lock lock(mutex);
        for (const Side side : {kBefore, kAfter}) {
          task.deletes = deletes[side];
          if (is_in[side]) tasks[task.file.path][side].push_back(task);
        }
      });
    });
    return tasks;
  }

  // A table can list a file several times.
  void Compare(const std::vector<ScanTask>& before, const std::vector<ScanTask>& after) {
    for (size_t i = 0; i < std::max(before.size(), after.size()); ++i) {
      if (i >= after.size()) {
        changed_.removed.push_back(before[i]);
      } else if (i >= before.size()) {
        changed_.added.push_back(after[i]);
      } else {
        AddRowsDeletedBy(after[i].deletes, before[i], changed_.removed);
        AddRowsDeletedBy(before[i].deletes, after[i], changed_.added);
      }
    }
  }

  // Adds a task for just those rows of `task` that the other snapshot's deletes remove.
  void AddRowsDeletedBy(const files::DeleteFiles& others, ScanTask task,
                        std::vector<ScanTask>& tasks) const {
    if (std::ranges::includes(IdentitiesOf(task.deletes), IdentitiesOf(others))) return;
    task.narrow = [others, deletes = deletes_](const DataFile& file, files::ReadRequest& request) {
      const auto own = std::exchange(request.drop_deleted, nullptr);
      deletes->loader.AddDeletes(file, others, request);
      request.drop_deleted = [own, other = request.drop_deleted](
                                 int64_t position, const columns::ColumnLookup& lookup,
                                 Mask& mask) {
        if (own) own(position, lookup, mask);
        Mask surviving = mask;
        other(position, lookup, surviving);
        for (size_t row = 0; row < mask.size(); ++row) mask[row] ^= surviving[row];
      };
    };
    tasks.push_back(std::move(task));
  }

  const Table& table_;
  const ManifestPlanner planner_;
  const std::shared_ptr<SharedDeletes> deletes_;
  ChangedFiles changed_;
};

}  // namespace

ChangedFiles PlanChanges(const Table& table, const Fields& schema, const Snapshot* from,
                         const Snapshot* to) {
  Differ differ(table, schema);
  // A compaction changes no row, so the stretches between compactions are compared instead.
  const std::vector<const Snapshot*> ancestry = table.metadata->Ancestry(to);
  const auto end = std::ranges::find(ancestry, from);
  for (auto at = ancestry.begin(); end != ancestry.end() && at != end; ++at) {
    if (GetText((*at)->Summary(), "operation") != "replace") continue;
    if (*at != to) differ.AddDifference(*at, to);
    to = at[1];
  }
  if (from != to) differ.AddDifference(from, to);
  return differ.Finish();
}

}  // namespace calve::table
