#include "table/write/live_files.h"

#include <algorithm>
#include <set>

#include "base/threads/threads.h"
#include "table/define/refs.h"
#include "table/read/manifests.h"

namespace calve::table {

void LiveFiles::Update(const Table& table, std::string_view branch, const Expr& filter) {
  const TableMetadata& metadata = *table.metadata;
  const Snapshot* head = HeadOf(metadata, branch);
  ManifestFiles manifests = head != nullptr && filter.op != expr::Op::kFalse
                                ? ReadManifestList(table, *head)
                                : ManifestFiles{};
  // Columns are compared, not schema ids: another writer may have taken a staged schema's id.
  const bool starts_anew = columns_ != metadata.CurrentSchema().fields;
  const ManifestPlanner planner(table, filter);
  std::set<std::string> kept;
  std::vector<const ManifestFile*> unread;
  for (const ManifestFile& manifest : manifests) {
    if (!planner.MayHaveMatches(manifest)) continue;
    if (starts_anew || !contents_.contains(IdentityOf(manifest)) ||
        !kept.insert(IdentityOf(manifest)).second)
      unread.push_back(&manifest);
  }
  std::vector<Contents> fresh(unread.size());
  ConcurrentFor(unread.size(), storage::ThreadsFor(table.metadata_location), [&](size_t i) {
    if (unread[i]->holds_deletes) {
      fresh[i].deletes = planner.ReadDeletes(*unread[i]);
      return;
    }
    planner.ReadData(*unread[i], false, [&](ScanTask&& task) {
      task.file.stats = std::vector<ColumnStats>();
      fresh[i].data.push_back(std::move(task));
    });
  });

  // A file that another writer has only moved to another manifest does not count as changed.
  ByManifest left;
  left.swap(contents_);
  for (const std::string& identity : kept) contents_.insert(left.extract(identity));
  std::unordered_map<std::string_view, const ScanTask*> before;
  bool deletes_differ = false;
  for (const auto& [identity, contents] : left) {
    deletes_differ = deletes_differ || !contents.deletes.empty();
    for (const ScanTask& task : contents.data) {
      before[task.file.path] = &task;
      by_path_.erase(task.file.path);
    }
  }
  std::vector<Contents*> added;
  for (size_t i = 0; i < unread.size(); ++i) {
    deletes_differ = deletes_differ || !fresh[i].deletes.empty();
    added.push_back(
        &contents_.try_emplace(IdentityOf(*unread[i]), std::move(fresh[i])).first->second);
  }
  columns_ = metadata.CurrentSchema().fields;
  manifests_ = std::move(manifests);
  if (deletes_differ) IndexDeletes(metadata);
  for (Contents* contents : added) {
    for (ScanTask& task : contents->data) {
      task.deletes = deletes_.For(task);
      if (!by_path_.emplace(task.file.path, &task).second) {
        columns_.clear();  // So that the next update starts anew.
        Fail(kUnsupported, "the table lists {} twice, so its rows cannot be changed",
             task.file.path);
      }
      const auto old = before.find(task.file.path);
      if (starts_anew || old == before.end() || IdentityOf(*old->second) != IdentityOf(task))
        MarkChanged(task.file.path);
    }
  }
  for (const auto& [identity, contents] : left) {
    for (const ScanTask& task : contents.data) {
      if (!by_path_.contains(task.file.path)) MarkChanged(task.file.path);
    }
  }
}

// Rebuilds the delete index, and updates the deletes of the data files that were already known.
void LiveFiles::IndexDeletes(const TableMetadata& table) {
  deletes_ = {};
  for (const auto& [identity, contents] : contents_) deletes_.Add(contents.deletes, table);
  for (const auto& [path, task] : by_path_) {
    files::DeleteFiles deletes = deletes_.For(*task);
    if (deletes == task->deletes) continue;
    const std::string before = IdentityOf(*task);
    task->deletes = std::move(deletes);
    if (IdentityOf(*task) != before) MarkChanged(task->file.path);
  }
}

void LiveFiles::MarkChanged(const std::string& path) {
  if (is_changed_.insert(path).second) changed_.push_back(path);
}

void LiveFiles::MarkSeen() {
  changed_ = Strings();
  is_changed_ = std::unordered_set<std::string>();
}

const ScanTask* LiveFiles::Find(std::string_view path) const {
  const auto found = by_path_.find(path);
  return found != by_path_.end() ? found->second : nullptr;
}

std::vector<ScanTask> LiveFiles::AllData() const {
  std::vector<ScanTask> tasks;
  for (const ManifestFile& manifest : manifests_) {
    if (const auto found = contents_.find(IdentityOf(manifest)); found != contents_.end())
      std::ranges::copy(found->second.data, std::back_inserter(tasks));
  }
  return tasks;
}

DataFiles LiveFiles::AllDeletes() const {
  DataFiles files;
  for (const auto& [identity, contents] : contents_) {
    for (const DeleteIndex::Entry& entry : contents.deletes) files.push_back(*entry.file);
  }
  return files;
}

}  // namespace calve::table
