#include <algorithm>
#include <ranges>

#include "base/time/calendar.h"
#include "format/metadata_json.h"
#include "maintain/compaction.h"
#include "maintain/maintain.h"
#include "maintain/sharing.h"
#include "table/commit/transaction.h"
#include "table/define/definition.h"
#include "table/define/refs.h"
#include "table/read/manifests.h"
#include "table/read/scan.h"
#include "table/write/file_rewriter.h"

namespace calve::maintain {
namespace {

// Runs `read`, and returns the message about any missing or corrupt file, or "" if there is none.
std::string DamageIn(const std::function<void()>& read) {
  try {
    read();
    return "";
  } catch (const Error& error) {
    if (!IsDamage(error)) throw;
    const std::string text = error.what();
    return text.substr(0, text.rfind(Format("; {}", kRepairHint)));
  }
}

class Repairer {
 public:
  Repairer(Catalog& catalog, const TableName& name) : catalog_(catalog) {
    const std::string damage = DamageIn([&] { table_ = catalog.LoadTable(name); });
    if (damage.empty()) return;
    table_ = catalog.LoadLastIntact(name);
    // Two registrations write metadata files with the same numbers into the same directory.
    if (catalog.Supports(catalog::Capability::kRenameAndRegister) &&
        (table_.metadata->properties.contains(kRegistrationProperty) ||
         !FindOtherRegistration(catalog, table_).empty())) {
      Fail(kCorrupt,
           "{}; the files before it may be those of another registration, so drop the table "
           "without purging, and register the right one",
           damage);
    }
    falls_back_ = true;
    findings.Add(
        {damage, Format("return to {}, and lose the commits after {}Z", table_.metadata_location,
                        FormatTimestamp(table_.metadata->last_updated_ms, 1000))});
  }

  void Examine() {
    catalog_.CheckWritable(table_);
    CheckManifestListTotals();
    for (const SnapshotPtr& snapshot : table_.metadata->SnapshotsInOrder()) {
      if (std::string damage = DamageOf(*snapshot); !damage.empty())
        damaged_[snapshot->id] = std::move(damage);
    }
    const Snapshot* head = table_.metadata->CurrentSnapshot();
    intact_ = NewestIntactAncestor(head);
    lost_ = table_.metadata->Ancestry(head);
    lost_.erase(std::ranges::find(lost_, intact_), lost_.end());
    if (intact_ == nullptr && !lost_.empty() && lost_.back()->parent_id) {
      Fail(kCorrupt,
           "{}; no earlier snapshot is whole, so restore that file, or export the table's data "
           "files to a new one",
           damaged_.at(head->id));
    }
    if (intact_ != nullptr) {
      const Commit rollback = table::SetCurrent(*table_.metadata, intact_->id);
      FindDamagedFiles(CurrentFilesOf(table::TableAfter(rollback, table_)).data);
    }
    MoveRefs();
    for (const Snapshot* snapshot : std::views::reverse(lost_)) Salvage(*snapshot);
    for (const auto& [id, damage] : damaged_) {
      if (std::ranges::count(lost_, id, &Snapshot::id) > 0) continue;
      const std::string& key = table_.metadata->FindSnapshot(id)->write_key;
      findings.Add({damage, Format("expire snapshot {}{}{}", id,
                                   key.empty() ? "" : ", and forget its write key ", key)});
    }
  }

  // Applies all remedies in one commit, so that a crash loses none of the salvaged appends.
  void Apply() {
    if (falls_back_) {
      catalog_.FallBackTo(table_);
      table_ = catalog_.LoadTable(table_.name);
    }
    Commit commit = table::EmptyCommit(*table_.metadata);
    for (const auto& [name, ref] : table_.metadata->refs)
      commit.requirements.emplace_back(AssertRef{name, ref.snapshot_id});
    Table staged = table_;
    if (!suspect_branches_.empty()) staged.metadata = examined_;
    const auto include = [&](const Commit& part) {
      std::ranges::copy(part.updates, std::back_inserter(commit.updates));
      staged = table::TableAfter(part, staged);
    };
    const auto add_snapshot = [&](const DataFiles& added, const table::FileSet& removed,
                                  const std::string& write_key) {
      table::Change change{.staged = staged,
                           .added = std::make_shared<DataFiles>(added),
                           .removed = std::make_shared<table::FileSet>(removed)};
      include(table::SnapshotBuilder(*table_.runtime, {.write_key = write_key}).Build(change));
    };
    if (!damaged_.empty()) {
      const auto ids = std::views::keys(damaged_);
      moves_.updates.emplace_back(RemoveSnapshots{{ids.begin(), ids.end()}});
      include(moves_);
    }
    for (const std::string& branch : suspect_branches_)
      include(
          table::SnapshotBuilder(*table_.runtime, {.branch = branch}).Build({.staged = staged}));
    if (!damaged_files_.empty()) add_snapshot({}, damaged_files_, "");
    for (const auto& [write_key, files] : appends_) add_snapshot(files, {}, write_key);
    if (!commit.updates.empty()) catalog_.CommitTable(table_.name, &table_, commit);
  }

  RowsBuilder findings{{"damage", TypeId::kString}, {"remedy", TypeId::kString}};

 private:
  // If a branch head's manifest list is readable but disagrees with the snapshot's totals, the
  // totals may be what is wrong. The remedy accepts the list, and ignores the totals.
  void CheckManifestListTotals() {
    const auto metadata = std::make_shared<TableMetadata>(*table_.metadata);
    for (SnapshotPtr& snapshot : metadata->snapshots) {
      const auto is_at_it = [&](const auto& ref) {
        return ref.second.is_branch && ref.second.snapshot_id == snapshot->id;
      };
      if (std::ranges::none_of(metadata->refs, is_at_it)) continue;
      const std::string mismatch = DamageIn(
          [&] { table::ReadManifestList(table_, *snapshot, table::IfMaybeTruncated::kFail); });
      if (mismatch.empty() || !DamageOf(*snapshot).empty()) continue;
      for (const auto& [name, ref] : std::views::filter(metadata->refs, is_at_it)) {
        suspect_branches_.push_back(name);
        findings.Add({mismatch,
                      Format("take the list of '{}' as it is, which loses any files that it lacks, "
                             "and none if its summary is wrong",
                             name)});
      }
      Properties summary = snapshot->Summary();
      std::erase_if(summary, [](const auto& entry) { return entry.first.starts_with("total-"); });
      snapshot = FinishSnapshot(*snapshot, summary);
    }
    examined_ = metadata;
  }

  std::string DamageOf(const Snapshot& snapshot) {
    ManifestFiles manifests;
    std::string damage = DamageIn([&] { manifests = table::ReadManifestList(table_, snapshot); });
    for (const ManifestFile& manifest : manifests) {
      const auto [known, is_new] = damage_of_manifests_.try_emplace(manifest.path);
      if (is_new)
        known->second =
            DamageIn([&] { table::ReadManifest(table_, manifest, {}, [](ManifestEntry&&) {}); });
      if (damage.empty()) damage = known->second;
    }
    return damage;
  }

  std::string DamageOf(const table::ScanTask& task) const {
    const Fields& columns = table_.metadata->CurrentSchema().fields;
    return DamageIn([&] {
      const auto once = [left = std::optional(task)]() mutable {
        return std::exchange(left, std::nullopt);
      };
      for (const RowStream rows = table::ReadTasks(table_, columns, columns, once, 0); rows.next();)
        CheckInterrupt();
    });
  }

  void FindDamagedFiles(const std::vector<table::ScanTask>& tasks) {
    Strings damages(tasks.size());
    table::FileRewriter(table_).ForEach(tasks.size(),
                                        [&](size_t i) { damages[i] = DamageOf(tasks[i]); });
    for (size_t i = 0; i < tasks.size(); ++i) {
      if (!damages[i].empty()) IsolateDamage(tasks[i]);
    }
    // calve reads a deletion vector without the footer of its file, but other engines do not.
    std::set<std::string> seen;
    for (const table::ScanTask& task : tasks) {
      for (const auto& file : task.deletes) {
        if (!file->IsDeletionVector() || damaged_files_.contains(table::IdentityOf(*file)) ||
            !seen.insert(file->path).second)
          continue;
        if (table_.storage->Open(file->path, 0)->Size() < file->bytes)
          findings.Add(
              {file->path + " is cut short",
               std::string("run calve maintain, which applies its deletes and loses nothing")});
      }
    }
  }

  // Finds the damaged file by reading the data file alone, and then with each of its delete files.
  void IsolateDamage(table::ScanTask task) {
    const files::DeleteFiles deletes = std::exchange(task.deletes, {});
    if (const std::string damage = DamageOf(task); !damage.empty()) {
      damaged_files_.insert(table::IdentityOf(task.file));
      return findings.Add(
          {damage, Format("take the file out, and lose its {} rows", task.file.rows)});
    }
    for (const auto& file : deletes) {
      task.deletes = {file};
      const std::string damage = DamageOf(task);
      if (!damage.empty() && damaged_files_.insert(table::IdentityOf(*file)).second)
        findings.Add(
            {damage, Format("take the file out, which undoes its {} deletes", file->rows)});
    }
  }

  const Snapshot* NewestIntactAncestor(const Snapshot* head) const {
    for (const Snapshot* snapshot : table_.metadata->Ancestry(head)) {
      if (!damaged_.contains(snapshot->id)) return snapshot;
    }
    return nullptr;
  }

  void MoveRefs() {
    const TableMetadata& table = *table_.metadata;
    if (!lost_.empty())
      moves_ = intact_ != nullptr
                   ? table::SetCurrent(table, intact_->id)
                   : Commit{.updates = {RemoveSnapshotRef{std::string(kMainBranch)}}};
    is_redefined_ =
        table::TableAfter(moves_, table_).metadata->current_schema_id != table.current_schema_id;
    for (const auto& [name, ref] : table.refs) {
      if (name == kMainBranch || !damaged_.contains(ref.snapshot_id)) continue;
      const Snapshot* intact =
          ref.is_branch ? NewestIntactAncestor(table.FindSnapshot(ref.snapshot_id)) : nullptr;
      const std::string& damage = damaged_.at(ref.snapshot_id);
      if (intact == nullptr) {
        moves_.updates.emplace_back(RemoveSnapshotRef{name});
        findings.Add({damage, Format("remove the ref '{}'", name)});
      } else {
        moves_.updates.emplace_back(SetSnapshotRef{name, table::MovedRef(table, name, intact->id)});
        findings.Add(
            {damage, Format("move the branch '{}' back to snapshot {}", name, intact->id)});
      }
    }
  }

  // An append is damaged by any manifest that it inherits, but its own files can be added again.
  void Salvage(const Snapshot& snapshot) {
    const Properties summary = snapshot.Summary();
    const std::string operation = GetText(summary, "operation");
    const std::string& damage = damaged_.at(snapshot.id);
    DataFiles files;
    const auto gather = [&] {
      for (const ManifestFile& manifest : table::ReadManifestList(table_, snapshot)) {
        if (manifest.added_snapshot_id != snapshot.id) continue;
        table::ReadManifest(table_, manifest, {}, [&](ManifestEntry&& entry) {
          if (entry.status == EntryStatus::kAdded) files.push_back(std::move(entry.file));
        });
      }
    };
    if (operation == "append" && !is_redefined_ && DamageIn(gather).empty()) {
      for (DataFile& file : files) file.first_row_id.reset();
      appends_.emplace_back(snapshot.write_key, std::move(files));
      return findings.Add(
          {damage, Format("append the rows of snapshot {} again, which loses none", snapshot.id)});
    }
    if (operation == "replace")
      return findings.Add(
          {damage, Format("undo the compaction {}, which loses no row", snapshot.id)});
    const std::string deleted =
        GetText(summary, "deleted-records", GetText(summary, "added-position-deletes", "none"));
    findings.Add(
        {damage,
         Format("undo the {} {}, which added {} rows and deleted {}{}", operation, snapshot.id,
                GetText(summary, "added-records", "no"), deleted,
                snapshot.write_key.empty() ? "" : Format(" (write key {})", snapshot.write_key))});
  }

  Catalog& catalog_;
  Table table_;
  bool falls_back_ = false;
  Properties damage_of_manifests_;
  std::map<int64_t, std::string> damaged_;  // By snapshot id.
  // Main's newest intact snapshot, and the damaged ones after it, newest first.
  const Snapshot* intact_ = nullptr;
  std::vector<const Snapshot*> lost_;

  Strings suspect_branches_;
  std::shared_ptr<const TableMetadata> examined_;  // Without the suspect snapshots' totals.

  Commit moves_;
  bool is_redefined_ = false;
  table::FileSet damaged_files_;
  std::vector<std::pair<std::string, DataFiles>> appends_;
};

}  // namespace

void Repair(Catalog& catalog, const TableName& name, bool applies, const TakeRows& report) {
  Repairer repairer(catalog, name);
  repairer.Examine();
  if (applies) repairer.Apply();
  const bool is_damaged = !repairer.findings.empty();
  report(repairer.findings.Finish());
  if (is_damaged && !applies)
    Fail(kCorrupt,
         "nothing is changed yet; restore these files if you can, or else repeat with --apply");
}

}  // namespace calve::maintain
