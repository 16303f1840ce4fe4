#include "table/commit/snapshot_builder.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "catalog/pointer/pointer_catalog.h"
#include "format/manifest/manifest_writer.h"
#include "format/metadata_json.h"
#include "storage/location.h"
#include "table/define/refs.h"

namespace calve::table {
namespace {

// Gives row ids to the data manifests that have none yet. Their files inherit them.
void AssignRowIds(ManifestFiles& manifests, const TableMetadata& table, Snapshot& snapshot) {
  int64_t next_row_id = table.next_row_id;
  for (ManifestFile& manifest : manifests) {
    if (manifest.holds_deletes || manifest.first_row_id) continue;
    manifest.first_row_id = next_row_id;
    next_row_id = CheckedIncrement(
        next_row_id, manifest.added.rows.value_or(0) + manifest.existing.rows.value_or(0));
  }
  snapshot.first_row_id = table.next_row_id;
  snapshot.added_rows = next_row_id - table.next_row_id;
}

const char* OperationOf(const Change& change, const FileCounts& added, const FileCounts& removed) {
  if (change.compacts) return "replace";
  if (removed.data_files + removed.delete_files + added.delete_files == 0) return "append";
  return added.data_files == 0 ? "delete" : "overwrite";
}

Properties Summarize(const Change& change, const FileCounts& added, const FileCounts& removed,
                     const Snapshot* parent) {
  Properties summary = {{"operation", OperationOf(change, added, removed)},
                        {"engine-name", "calve"}};
  // If there is no summary to build on, the added files are all that the table holds.
  std::optional<Properties> before;
  if (parent != nullptr && !change.replaces_all) before = parent->Summary();

  const auto count = [&](int64_t FileCounts::* member, std::string_view name,
                         std::string_view gone) {
    if (added.*member > 0) summary[Format("added-{}", name)] = std::to_string(added.*member);
    if (removed.*member > 0) summary[Format("{}-{}", gone, name)] = std::to_string(removed.*member);
    const std::string key = Format("total-{}", name);
    // A total that the parent lacks cannot be known.
    auto total = before ? ParseNumber<int64_t>(GetText(*before, key)) : removed.*member;
    if (total && !__builtin_add_overflow(*total, added.*member - removed.*member, &*total))
      summary[key] = std::to_string(*total);
  };
  count(&FileCounts::data_files, "data-files", "deleted");
  count(&FileCounts::records, "records", "deleted");
  count(&FileCounts::delete_files, "delete-files", "removed");
  count(&FileCounts::bytes, "files-size", "removed");
  count(&FileCounts::position_deletes, "position-deletes", "removed");
  count(&FileCounts::equality_deletes, "equality-deletes", "removed");
  return Overlay(change.summary, std::move(summary));
}

}  // namespace

SnapshotBuilder::SnapshotBuilder(Runtime& runtime, SnapshotOptions options)
    : runtime_(runtime),
      options_(std::move(options)),
      snapshot_id_(static_cast<int64_t>(runtime.Random() >> 1)),
      uuid_(runtime.NewUuid()) {
  if (options_.write_key.empty()) options_.write_key = GetText(options_.summary, kWriteKeyProperty);
  if (options_.branch.empty()) Fail(kInvalid, "a branch needs a name");
}

bool SnapshotBuilder::IsNeededFor(const Change& change) const {
  const bool empties =
      change.replaces_all && HeadOf(*change.staged.metadata, options_.branch) != nullptr;
  return !change.added->empty() || !change.removed->empty() || empties || change.compacts ||
         !options_.write_key.empty();
}

Commit SnapshotBuilder::Build(const Change& change) {
  const TableMetadata& table = *change.staged.metadata;
  const std::string& branch = options_.branch;
  Commit commit{.requirements = {AssertRef{branch, table.SnapshotIdAt(branch)}}};
  // A new branch starts from main's snapshot, which could expire once main has moved on.
  if (!table.refs.contains(branch)) {
    commit.requirements.emplace_back(
        AssertRef{std::string(kMainBranch), table.SnapshotIdAt(kMainBranch)});
  }
  commit.updates.emplace_back(AddSnapshot{WriteSnapshot(change)});
  if (!options_.is_staged)
    commit.updates.emplace_back(SetSnapshotRef{branch, MovedRef(table, branch, snapshot_id_)});
  if (options_.progress)
    commit.updates.emplace_back(SetProperties{options_.progress->AddedTo(table.properties)});
  return commit;
}

void SnapshotBuilder::WriteAdded(const Change& change, ManifestOutput& output) {
  for (const DataFile& file : *change.added) {
    ManifestEntry entry{.file = file};
    if (change.sequence_numbers && change.sequence_numbers->contains(file.path))
      entry.sequence_number = change.sequence_numbers->at(file.path);
    output.Add(entry);
  }
  added_ = {.files = change.added, .manifests = output.Flush()};
  FileSet paths;
  for (const DataFile& file : *change.added) {
    added_.counts.Add(file);
    partitions_.insert(KeyOf(file.partition));
    paths.insert(file.path);
  }
  for (const ManifestFile& manifest : added_.manifests) paths.insert(manifest.path);
  added_.paths = std::make_shared<FileSet>(std::move(paths));
}

SnapshotPtr SnapshotBuilder::WriteSnapshot(const Change& change) {
  const TableMetadata& table = *change.staged.metadata;
  const auto new_location = [&](std::string_view what) {
    return storage::Child(catalog::MetadataDirectory(table),
                          Format("{}-{}.{}.avro", uuid_, file_count_++, what));
  };
  ManifestOutput output(change.staged, snapshot_id_, [&] { return new_location("manifest"); });
  // If the last call failed midway, its manifests may not be durable, so they are not reused.
  if (std::exchange(is_writing_, true)) {
    added_ = {};
    rewriter_ = {};
  }
  if (change.added != added_.files) WriteAdded(change, output);

  Snapshot snapshot{.id = snapshot_id_,
                    .sequence_number = table.format_version >= 2
                                           ? CheckedIncrement(table.last_sequence_number)
                                           : 0,
                    .manifest_list = new_location("manifest-list"),
                    .schema_id = table.current_schema_id,
                    .write_key = options_.write_key};
  const Snapshot* parent = HeadOf(table, options_.branch);
  InheritedManifests inherited;
  if (parent != nullptr) {
    snapshot.parent_id = parent->id;
    inherited = rewriter_.FilterAndMerge(change, *parent, snapshot_id_, output, partitions_);
  }
  FileSet attempt_files = {snapshot.manifest_list};
  for (const ManifestFile& manifest : inherited.rewritten) attempt_files.insert(manifest.path);
  attempt_files_ = std::make_shared<FileSet>(std::move(attempt_files));

  ManifestFiles manifests = added_.manifests;
  std::ranges::move(inherited.rewritten, std::back_inserter(manifests));
  for (ManifestFile& manifest : manifests) manifest.sequence_number = snapshot.sequence_number;
  Properties summary = Summarize(change, added_.counts, inherited.removed, parent);
  summary["changed-partition-count"] = std::to_string(partitions_.size());
  // With these two counts, a reader can detect a truncated manifest list.
  summary["manifests-created"] = std::to_string(manifests.size());
  summary["manifests-kept"] = std::to_string(inherited.kept.size());
  std::ranges::move(inherited.kept, std::back_inserter(manifests));
  if (table.format_version >= 3) AssignRowIds(manifests, table, snapshot);
  output.Write(snapshot.manifest_list, SerializeManifestList(manifests, snapshot, table));
  output.Close();
  is_writing_ = false;

  snapshot.timestamp_ms = std::max(
      runtime_.NowMs(), CheckedIncrement(table.last_updated_ms, parent != nullptr ? 1 : 0));
  return FinishSnapshot(std::move(snapshot), Overlay(options_.summary, summary));
}

}  // namespace calve::table
