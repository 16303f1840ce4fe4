#include "table/snapshot_builder.h"

#include <algorithm>
#include <map>

#include "base/background.h"
#include "base/checked.h"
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

std::map<std::pair<int, bool>, int64_t> SmallByKind(const ManifestFiles& manifests,
                                                    const TableMetadata& table) {
  const int64_t small = TargetBytes(table) / 2;
  std::map<std::pair<int, bool>, int64_t> counts;
  for (const ManifestFile& manifest : manifests)
    counts[KindOf(manifest)] += manifest.bytes < small && manifest.MayHaveLiveFiles() ? 1 : 0;
  std::erase_if(counts, [&](const auto& count) {
    return std::ranges::any_of(table.PartitionType(table.SpecById(count.first.first)),
                               [](const Field& f) { return f.type.id > TypeId::kBinary; });
  });
  return counts;
}

// The kinds that have so many small manifests that it is time to merge them.
std::set<std::pair<int, bool>> KindsToMerge(const ManifestFiles& manifests, const Change& change) {
  const TableMetadata& table = *change.staged.metadata;
  std::set<std::pair<int, bool>> kinds;
  if (!change.compacts && !GetFlag(table.properties, "commit.manifest-merge.enabled", true))
    return kinds;
  const int64_t fewest =
      change.compacts ? 0 : GetInteger(table.properties, "commit.manifest.min-count-to-merge", 100);
  for (const auto& [kind, count] : SmallByKind(manifests, table)) {
    // The manifest that is being added counts too.
    if (count > 1 && count + 1 >= fewest) kinds.insert(kind);
  }
  return kinds;
}

bool HoldsRemoved(const ManifestFile& manifest, const Change& change) {
  if (change.removed.empty()) return change.replaces_all;
  bool holds = false;
  const auto look = [&](const DataFile& file) {
    holds = holds || change.removed.contains(IdentityOf(file));
    return false;
  };
  ReadManifest(change.staged, manifest, {.keep = look}, nullptr);
  return holds;
}

}  // namespace

int64_t CountSmallManifests(const ManifestFiles& manifests, const TableMetadata& table) {
  int64_t most = 0;
  for (const auto& [kind, count] : SmallByKind(manifests, table)) most = std::max(most, count);
  return most;
}

// Lets a few files become durable side by side, while the next is made.
class SnapshotBuilder::Outputs {
 public:
  explicit Outputs(Storage& storage) : storage_(storage) {}

  void Write(const std::string& location, std::string_view bytes) {
    constexpr size_t kMostOpen = 8;
    if (open_.size() == kMostOpen) Close();
    OutputFile& file = *open_.emplace_back(storage_.Create(location));
    file.Write(bytes);
    file.StartClosing();
  }

  void Close() {
    for (const std::unique_ptr<OutputFile>& file : std::exchange(open_, {})) file->Close();
  }

 private:
  Storage& storage_;
  std::vector<std::unique_ptr<OutputFile>> open_;
};

// Writes entries to manifests of their kind, and starts another at the target size.
class SnapshotBuilder::Rewriter {
 public:
  Rewriter(SnapshotBuilder& builder, const Table& table, Outputs& outputs)
      : builder_(builder),
        table_(table),
        outputs_(outputs),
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
    outputs_.Write(manifest.path, bytes);
    written_.push_back(std::move(manifest));
  }

  SnapshotBuilder& builder_;
  const Table& table_;
  Outputs& outputs_;
  int64_t target_bytes_;
  std::map<std::pair<int, bool>, ManifestWriter> open_;
  ManifestFiles written_;
};

SnapshotBuilder::SnapshotBuilder(Runtime& runtime, SnapshotOptions options)
    : runtime_(runtime),
      options_(std::move(options)),
      snapshot_id_(static_cast<int64_t>(runtime.Random() >> 1)),
      uuid_(runtime.NewUuid()) {
  if (options_.write_key.empty()) options_.write_key = GetText(options_.summary, kWriteKeyProperty);
  if (options_.branch.empty()) Fail(kInvalid, "a branch needs a name");
}

void SnapshotBuilder::ListFiles(std::set<std::string>& files) const {
  for (const DataFile& file : *added_) files.insert(file.path);
  for (const ManifestFile& manifest : added_manifests_) files.insert(manifest.path);
  files.insert(of_attempt_.begin(), of_attempt_.end());
}

std::string SnapshotBuilder::NewLocation(const Table& table, std::string_view kind) {
  return Child(MetadataDirectory(*table.metadata),
               Format("{}-{}.{}.avro", uuid_, file_count_++, kind));
}

void SnapshotBuilder::WriteAddedManifests(const Change& change, Outputs& outputs) {
  added_ = nullptr;
  Rewriter manifests(*this, change.staged, outputs);
  for (const DataFile& file : *change.added) {
    ManifestEntry entry{.file = file};
    if (change.sequence_numbers.contains(file.path))
      entry.sequence_number = change.sequence_numbers.at(file.path);
    manifests.Add(entry);
  }
  added_manifests_ = manifests.Finish();
}

ManifestFiles SnapshotBuilder::CarryOver(const Change& change, const Snapshot& parent,
                                         FileCounts& removed, Outputs& outputs) {
  const Table& table = change.staged;
  ManifestFiles manifests = ReadManifestList(table, parent);
  std::erase_if(manifests, [](const ManifestFile& m) { return !m.MayHaveLiveFiles(); });
  const auto merged_kinds = KindsToMerge(manifests, change);
  const int64_t small = TargetBytes(*table.metadata) / 2;
  std::vector<uint8_t> changes(manifests.size());
  ConcurrentFor(manifests.size(), change.removed.empty() ? 1 : ThreadsFor(table.metadata->location),
                [&](size_t i) {
                  const ManifestFile& manifest = manifests[i];
                  changes[i] = static_cast<uint8_t>(
                      LacksCounts(manifest) ||
                      (manifest.bytes < small && merged_kinds.contains(KindOf(manifest))) ||
                      HoldsRemoved(manifest, change));
                });
  Rewriter rewritten(*this, table, outputs);
  ManifestFiles kept;
  for (size_t i = 0; i < manifests.size(); ++i) {
    if (changes[i] == 0) {
      kept.push_back(std::move(manifests[i]));
      continue;
    }
    CheckInterrupt();
    // Entries of removed files only inform, and DuckDB aborts on a manifest of such a spec.
    const bool omits_removed =
        HasLostAColumn(table.metadata->SpecById(manifests[i].spec_id), *table.metadata);
    ReadManifest(table, manifests[i], {}, [&](ManifestEntry&& entry) {
      const bool goes = change.replaces_all || change.removed.contains(IdentityOf(entry.file));
      entry.status = goes ? EntryStatus::kDeleted : EntryStatus::kExisting;
      if (goes) {
        entry.snapshot_id = snapshot_id_;
        removed.Add(entry.file);
      }
      if (!goes || !omits_removed) rewritten.Add(entry);
    });
  }
  ManifestFiles carried = rewritten.Finish();
  for (const ManifestFile& manifest : carried) of_attempt_.push_back(manifest.path);
  std::ranges::move(kept, std::back_inserter(carried));
  return carried;
}

SnapshotPtr SnapshotBuilder::Build(const Change& change) {
  of_attempt_.clear();
  Outputs outputs(*change.staged.storage);
  if (change.added != added_) WriteAddedManifests(change, outputs);

  const TableMetadata& table = *change.staged.metadata;
  Snapshot snapshot{
      .id = snapshot_id_,
      .sequence_number = table.format_version >= 2 ? Advanced(table.last_sequence_number) : 0,
      .manifest_list = NewLocation(change.staged, "manifest-list"),
      .schema_id = table.current_schema_id,
      .write_key = options_.write_key};
  FileCounts removed;
  std::optional<Properties> parent_summary;
  ManifestFiles manifests = added_manifests_;
  if (const Snapshot* parent = HeadOf(table, options_.branch)) {
    snapshot.parent_id = parent->id;
    if (!change.replaces_all) parent_summary = parent->Summary();
    std::ranges::move(CarryOver(change, *parent, removed, outputs), std::back_inserter(manifests));
  }

  int64_t next_row_id = table.next_row_id;
  for (ManifestFile& manifest : manifests) {
    if (manifest.added_snapshot_id == snapshot_id_)
      manifest.sequence_number = snapshot.sequence_number;
    if (table.format_version < 3 || manifest.holds_deletes || manifest.first_row_id) continue;
    manifest.first_row_id = next_row_id;
    next_row_id =
        Advanced(next_row_id, manifest.added.rows.value_or(0) + manifest.existing.rows.value_or(0));
  }
  if (table.format_version >= 3) {
    snapshot.first_row_id = table.next_row_id;
    snapshot.added_rows = next_row_id - table.next_row_id;
  }

  of_attempt_.push_back(snapshot.manifest_list);
  outputs.Write(snapshot.manifest_list, SerializeManifestList(manifests, snapshot, table));
  outputs.Close();
  added_ = change.added;
  snapshot.timestamp_ms =
      std::max(runtime_.NowMs(), Advanced(table.last_updated_ms, snapshot.parent_id ? 1 : 0));
  Properties summary = Summarize(FileCounts::Of(*added_), removed, parent_summary);
  if (change.compacts) summary["operation"] = "replace";
  return SealSnapshot(std::move(snapshot), Overlay(options_.summary, summary));
}

}  // namespace calve
