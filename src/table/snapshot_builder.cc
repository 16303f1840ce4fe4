#include "table/snapshot_builder.h"

#include <algorithm>
#include <map>

#include "base/interrupt.h"
#include "catalog/pointer_catalog.h"
#include "format/manifest_writer.h"
#include "format/metadata_json.h"
#include "storage/location.h"
#include "table/manifests.h"

namespace calve {
namespace {

int64_t TargetBytes(const TableMetadata& table) {
  return GetInteger(table.properties, "commit.manifest.target-size-bytes", 8 * kMiB);
}

// Manifests of one kind can be merged.
std::pair<int, bool> KindOf(const ManifestFile& manifest) {
  return {manifest.spec_id, manifest.holds_deletes};
}

// Version 1 could leave counts out that every list written here has.
bool LacksCounts(const ManifestFile& manifest) {
  return std::ranges::any_of(
      std::array{manifest.added, manifest.existing, manifest.deleted},
      [](const ManifestFile::Count& count) { return !count.files || !count.rows; });
}

bool HasLostAColumn(const PartitionSpec& spec, const TableMetadata& table) {
  return std::ranges::any_of(spec.fields, [&](const PartitionField& field) {
    return FindField(table.CurrentSchema().fields, field.source_id) == nullptr;
  });
}

// The kinds that have so many small manifests that it is time to merge them.
std::set<std::pair<int, bool>> KindsToMerge(const ManifestFiles& manifests,
                                            const TableMetadata& table) {
  std::set<std::pair<int, bool>> kinds;
  if (!GetFlag(table.properties, "commit.manifest-merge.enabled", true)) return kinds;
  const int64_t fewest = GetInteger(table.properties, "commit.manifest.min-count-to-merge", 100);
  const int64_t small = TargetBytes(table) / 2;
  std::map<std::pair<int, bool>, int64_t> counts;
  for (const ManifestFile& manifest : manifests)
    counts[KindOf(manifest)] += manifest.bytes < small ? 1 : 0;
  for (const auto& [kind, count] : counts) {
    const bool writable =
        std::ranges::none_of(table.PartitionType(table.SpecById(kind.first)),
                             [](const Field& f) { return f.type.id > TypeId::kBinary; });
    // The manifest that is being added counts too.
    if (count > 1 && count + 1 >= fewest && writable) kinds.insert(kind);
  }
  return kinds;
}

}  // namespace

// Writes entries to manifests of their kind, and starts another at the target size.
class SnapshotBuilder::Rewriter {
 public:
  Rewriter(SnapshotBuilder& builder, const Table& table, Strings& owned)
      : builder_(builder),
        table_(table),
        owned_(owned),
        target_bytes_(TargetBytes(*table.metadata)) {}

  void Add(const ManifestEntry& entry) {
    const std::pair kind(entry.file.spec_id, entry.file.content != Content::kData);
    auto open = open_.find(kind);
    if (open == open_.end()) {
      const ManifestFile manifest{.path = builder_.NewLocation(table_, "manifest"),
                                  .spec_id = kind.first,
                                  .holds_deletes = kind.second,
                                  .added_snapshot_id = builder_.snapshot_id_};
      open = open_.try_emplace(kind, *table_.metadata, manifest).first;
    }
    open->second.Add(entry);
    if (std::cmp_greater_equal(open->second.size(), target_bytes_))
      Close(open_.extract(open).mapped());
  }

  ManifestFiles Finish() {
    for (auto& [kind, writer] : open_) Close(writer);
    return std::move(written_);
  }

 private:
  void Close(ManifestWriter& writer) {
    auto [bytes, manifest] = writer.Finish();
    owned_.push_back(manifest.path);
    table_.storage->Write(manifest.path, bytes);
    written_.push_back(std::move(manifest));
  }

  SnapshotBuilder& builder_;
  const Table& table_;
  Strings& owned_;
  int64_t target_bytes_;
  std::map<std::pair<int, bool>, ManifestWriter> open_;
  ManifestFiles written_;
};

SnapshotBuilder::SnapshotBuilder(Runtime& runtime, std::string write_key, Properties extra_summary)
    : runtime_(runtime),
      write_key_(std::move(write_key)),
      extra_summary_(std::move(extra_summary)),
      snapshot_id_(static_cast<int64_t>(runtime.Random() >> 1)),
      uuid_(runtime.NewUuid()) {}

SnapshotBuilder::~SnapshotBuilder() {
  if (may_have_landed_) return;
  Delete(of_attempt_);
  Delete(of_added_);
}

void SnapshotBuilder::Delete(Strings& locations) {
  if (!locations.empty()) storage_->TryDelete(std::exchange(locations, {}));
}

std::string SnapshotBuilder::NewLocation(const Table& table, std::string_view kind) {
  return Child(MetadataDirectory(*table.metadata),
               Format("{}-{}.{}.avro", uuid_, file_count_++, kind));
}

void SnapshotBuilder::AdoptFiles(const Change& change) {
  Delete(of_added_);
  storage_ = change.staged.storage;
  added_ = change.added;
  for (const DataFile& file : *added_) of_added_.push_back(file.path);
  Rewriter manifests(*this, change.staged, of_added_);
  for (const DataFile& file : *added_) manifests.Add({.file = file});
  added_manifests_ = manifests.Finish();
}

ManifestFiles SnapshotBuilder::CarryOver(const Change& change, const Snapshot& parent,
                                         FileCounts& removed) {
  const Table& table = change.staged;
  const ManifestFiles manifests = ReadManifestList(table, parent);
  const auto merged_kinds = KindsToMerge(manifests, *table.metadata);
  const int64_t small = TargetBytes(*table.metadata) / 2;
  Rewriter rewritten(*this, table, of_attempt_);
  ManifestFiles kept;
  for (const ManifestFile& manifest : manifests) {
    if (!manifest.MayHaveLiveFiles()) continue;
    if (!change.replaces_all && !LacksCounts(manifest) &&
        !(manifest.bytes < small && merged_kinds.contains(KindOf(manifest)))) {
      kept.push_back(manifest);
      continue;
    }
    CheckInterrupt();
    // Entries of removed files only inform, and DuckDB aborts on a manifest of such a spec.
    const bool is_left_out =
        change.replaces_all &&
        HasLostAColumn(table.metadata->SpecById(manifest.spec_id), *table.metadata);
    ReadManifest(table, manifest, {}, [&](ManifestEntry&& entry) {
      entry.status = change.replaces_all ? EntryStatus::kDeleted : EntryStatus::kExisting;
      if (change.replaces_all) {
        entry.snapshot_id = snapshot_id_;
        removed.Add(entry.file);
      }
      if (!is_left_out) rewritten.Add(entry);
    });
  }
  ManifestFiles carried = rewritten.Finish();
  std::ranges::move(kept, std::back_inserter(carried));
  return carried;
}

SnapshotPtr SnapshotBuilder::Build(const Change& change) {
  Delete(of_attempt_);
  const bool is_new = change.added != added_;
  if (is_new) AdoptFiles(change);

  const TableMetadata& table = *change.staged.metadata;
  Snapshot snapshot{
      .id = snapshot_id_,
      .sequence_number = table.format_version >= 2 ? table.last_sequence_number + 1 : 0,
      .manifest_list = NewLocation(change.staged, "manifest-list"),
      .schema_id = table.current_schema_id,
      .write_key = write_key_};
  FileCounts removed;
  std::optional<Properties> parent_summary;
  ManifestFiles manifests = added_manifests_;
  if (const Snapshot* parent = table.CurrentSnapshot()) {
    snapshot.parent_id = parent->id;
    if (!change.replaces_all) parent_summary = parent->Summary();
    std::ranges::move(CarryOver(change, *parent, removed), std::back_inserter(manifests));
  }

  int64_t next_row_id = table.next_row_id;
  for (ManifestFile& manifest : manifests) {
    if (manifest.added_snapshot_id == snapshot_id_)
      manifest.sequence_number = snapshot.sequence_number;
    if (table.format_version < 3 || manifest.holds_deletes || manifest.first_row_id) continue;
    manifest.first_row_id = next_row_id;
    next_row_id += manifest.added.rows.value_or(0) + manifest.existing.rows.value_or(0);
  }
  if (table.format_version >= 3) {
    snapshot.first_row_id = table.next_row_id;
    snapshot.added_rows = next_row_id - table.next_row_id;
  }

  of_attempt_.push_back(snapshot.manifest_list);
  storage_->Write(snapshot.manifest_list, SerializeManifestList(manifests, snapshot, table));
  Strings unsynced = is_new ? of_added_ : Strings{};
  unsynced.push_back(snapshot.manifest_list);
  storage_->SyncNames(unsynced);
  snapshot.timestamp_ms =
      std::max(runtime_.NowMs(), table.last_updated_ms + (snapshot.parent_id ? 1 : 0));
  const Properties summary = Summarize(FileCounts::Of(*added_), removed, parent_summary);
  return SealSnapshot(std::move(snapshot), Overlay(extra_summary_, summary));
}

}  // namespace calve
