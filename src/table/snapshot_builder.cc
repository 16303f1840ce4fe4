#include "table/snapshot_builder.h"

#include <algorithm>
#include <map>

#include "base/arithmetic.h"
#include "base/interrupt.h"
#include "base/threads.h"
#include "catalog/pointer_catalog.h"
#include "format/manifest_writer.h"
#include "format/metadata_json.h"
#include "storage/location.h"
#include "table/manifests.h"
#include "table/refs.h"

namespace calve {
namespace {

// A spec's id, and whether it is for delete files. A manifest holds one kind of entries.
using Kind = std::pair<int, bool>;

Kind KindOf(const ManifestFile& manifest) { return {manifest.spec_id, manifest.holds_deletes}; }

int64_t TargetBytes(const TableMetadata& table) {
  return GetInteger(table.properties, "commit.manifest.target-size-bytes", 8 * kMiB);
}

// The positions of the manifests that are small enough to merge, and whose partitions can be
// written again.
std::map<Kind, std::vector<size_t>> SmallByKind(const ManifestFiles& manifests,
                                                const TableMetadata& table) {
  const int64_t small_bytes = TargetBytes(table) / 2;
  std::map<Kind, std::vector<size_t>> small;
  for (size_t i = 0; i < manifests.size(); ++i) {
    if (manifests[i].bytes < small_bytes && manifests[i].MayHaveLiveFiles())
      small[KindOf(manifests[i])].push_back(i);
  }
  std::erase_if(small, [&](const auto& of_kind) {
    return std::ranges::any_of(table.PartitionType(table.SpecById(of_kind.first.first)),
                               [](const Field& f) { return !f.type.IsScalar(); });
  });
  return small;
}

// The positions of the small manifests of which there are so many that it is time to merge them.
std::set<size_t> DueForMerging(const ManifestFiles& manifests, const Change& change) {
  const TableMetadata& table = *change.staged.metadata;
  if (!change.compacts && !GetFlag(table.properties, "commit.manifest-merge.enabled", true))
    return {};
  const int64_t fewest =
      change.compacts ? 0 : GetInteger(table.properties, "commit.manifest.min-count-to-merge", 100);
  std::set<size_t> due;
  for (const auto& [kind, small] : SmallByKind(manifests, table)) {
    // The manifest that is being added counts too.
    if (small.size() > 1 && std::ssize(small) + 1 >= fewest) due.insert(small.begin(), small.end());
  }
  return due;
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

// Gives row ids to the data manifests that have none yet. Their files inherit them.
void AssignRowIds(ManifestFiles& manifests, const TableMetadata& table, Snapshot& snapshot) {
  int64_t next_row_id = table.next_row_id;
  for (ManifestFile& manifest : manifests) {
    if (manifest.holds_deletes || manifest.first_row_id) continue;
    manifest.first_row_id = next_row_id;
    next_row_id =
        Advanced(next_row_id, manifest.added.rows.value_or(0) + manifest.existing.rows.value_or(0));
  }
  snapshot.first_row_id = table.next_row_id;
  snapshot.added_rows = next_row_id - table.next_row_id;
}

// The files that a snapshot adds, or those that it removes.
struct FileCounts {
  void Add(const DataFile& file) {
    ++(file.content == Content::kData ? data_files : delete_files);
    if (file.content == Content::kData) records += file.rows;
    if (file.content == Content::kPositionDeletes) position_deletes += file.rows;
    if (file.content == Content::kEqualityDeletes) equality_deletes += file.rows;
    bytes += StoredBytesOf(file);
    partitions.insert(KeyOf(file.partition));
  }

  int64_t data_files = 0;
  int64_t delete_files = 0;
  int64_t records = 0;
  int64_t bytes = 0;
  int64_t position_deletes = 0;
  int64_t equality_deletes = 0;
  std::set<std::string> partitions;
};

const char* OperationOf(const Change& change, const FileCounts& added, const FileCounts& removed) {
  if (change.compacts) return "replace";
  if (removed.data_files + removed.delete_files + added.delete_files == 0) return "append";
  return added.data_files == 0 ? "delete" : "overwrite";
}

Properties Summarize(const Change& change, const FileCounts& removed, const Snapshot* parent) {
  FileCounts added;
  for (const DataFile& file : *change.added) added.Add(file);
  std::set<std::string> partitions = added.partitions;
  partitions.insert(removed.partitions.begin(), removed.partitions.end());
  Properties summary = {{"operation", OperationOf(change, added, removed)},
                        {"changed-partition-count", std::to_string(partitions.size())},
                        {"engine-name", "calve"}};
  // Without it, the added files are all that the table holds.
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

// Writes the files of one attempt. A few become durable side by side, while the next is made.
class ManifestOutput {
 public:
  ManifestOutput(const Table& table, int64_t snapshot_id, std::function<std::string()> new_location)
      : table_(table),
        snapshot_id_(snapshot_id),
        new_location_(std::move(new_location)),
        target_bytes_(TargetBytes(*table.metadata)) {}

  // Goes to a manifest of its kind. Another is started at the target size.
  void Add(const ManifestEntry& entry) {
    const Kind kind(entry.file.spec_id, entry.file.content != Content::kData);
    auto writer = writers_.find(kind);
    if (writer == writers_.end()) {
      const ManifestFile manifest{.path = new_location_(),
                                  .spec_id = kind.first,
                                  .holds_deletes = kind.second,
                                  .added_snapshot_id = snapshot_id_};
      writer = writers_.try_emplace(kind, *table_.metadata, manifest).first;
    }
    writer->second.Add(entry);
    if (std::cmp_greater_equal(writer->second.size(), target_bytes_))
      Finish(writers_.extract(writer).mapped());
  }

  // The manifests of the entries since the last call.
  ManifestFiles Flush() {
    for (auto& [kind, writer] : std::exchange(writers_, {})) Finish(writer);
    return std::exchange(manifests_, {});
  }

  void Write(const std::string& location, std::string_view bytes) {
    constexpr size_t kMostClosing = 8;
    if (closing_.size() == kMostClosing) Close();
    OutputFile& file = *closing_.emplace_back(table_.storage->Create(location));
    file.Write(bytes);
    file.StartClosing();
  }

  void Close() {
    for (const std::unique_ptr<OutputFile>& file : std::exchange(closing_, {})) file->Close();
  }

 private:
  void Finish(ManifestWriter& writer) {
    auto [bytes, manifest] = writer.Finish();
    Write(manifest.path, bytes);
    manifests_.push_back(std::move(manifest));
  }

  const Table& table_;
  const int64_t snapshot_id_;
  const std::function<std::string()> new_location_;
  const int64_t target_bytes_;
  std::map<Kind, ManifestWriter> writers_;
  ManifestFiles manifests_;
  std::vector<std::unique_ptr<OutputFile>> closing_;
};

ManifestFiles WriteAdded(const Change& change, ManifestOutput& output) {
  for (const DataFile& file : *change.added) {
    ManifestEntry entry{.file = file};
    if (change.sequence_numbers.contains(file.path))
      entry.sequence_number = change.sequence_numbers.at(file.path);
    output.Add(entry);
  }
  return output.Flush();
}

// What becomes of the parent's manifests.
struct Carried {
  ManifestFiles rewritten;
  ManifestFiles kept;
  FileCounts removed;
};

Carried CarryOver(const Change& change, const Snapshot& parent, int64_t snapshot_id,
                  ManifestOutput& output) {
  const Table& table = change.staged;
  ManifestFiles manifests = ReadManifestList(table, parent);
  std::erase_if(manifests, [](const ManifestFile& m) { return !m.MayHaveLiveFiles(); });
  const std::set<size_t> merged = DueForMerging(manifests, change);
  std::vector<uint8_t> rewrites(manifests.size());
  const int threads = change.removed.empty() ? 1 : ThreadsFor(table.metadata->location);
  ConcurrentFor(manifests.size(), threads, [&](size_t i) {
    if (merged.contains(i) || LacksCounts(manifests[i]) || HoldsRemoved(manifests[i], change))
      rewrites[i] = 1;
  });
  Carried carried;
  for (size_t i = 0; i < manifests.size(); ++i) {
    if (rewrites[i] == 0) {
      carried.kept.push_back(std::move(manifests[i]));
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
        entry.snapshot_id = snapshot_id;
        carried.removed.Add(entry.file);
      }
      if (!goes || !omits_removed) output.Add(entry);
    });
  }
  carried.rewritten = output.Flush();
  return carried;
}

}  // namespace

int64_t CountSmallManifests(const ManifestFiles& manifests, const TableMetadata& table) {
  int64_t most = 0;
  for (const auto& [kind, small] : SmallByKind(manifests, table))
    most = std::max<int64_t>(most, std::ssize(small));
  return most;
}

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

bool SnapshotBuilder::IsNeededFor(const Change& change) const {
  const bool empties =
      change.replaces_all && HeadOf(*change.staged.metadata, options_.branch) != nullptr;
  return !change.added->empty() || !change.removed.empty() || empties || change.compacts ||
         !options_.write_key.empty();
}

Commit SnapshotBuilder::Build(const Change& change) {
  const TableMetadata& table = *change.staged.metadata;
  const std::string& branch = options_.branch;
  Commit commit{.requirements = {AssertRef{branch, table.TargetOf(branch)}}};
  // A new branch starts from main's snapshot, which could expire once main has moved on.
  if (!table.refs.contains(branch)) {
    commit.requirements.emplace_back(
        AssertRef{std::string(kMainBranch), table.TargetOf(kMainBranch)});
  }
  commit.updates.emplace_back(AddSnapshot{WriteSnapshot(change)});
  commit.updates.emplace_back(SetSnapshotRef{branch, MovedRef(table, branch, snapshot_id_)});
  if (options_.table_properties)
    commit.updates.emplace_back(SetProperties{options_.table_properties(table)});
  return commit;
}

SnapshotPtr SnapshotBuilder::WriteSnapshot(const Change& change) {
  const TableMetadata& table = *change.staged.metadata;
  const auto new_location = [&](std::string_view what) {
    return Child(MetadataDirectory(table), Format("{}-{}.{}.avro", uuid_, file_count_++, what));
  };
  ManifestOutput output(change.staged, snapshot_id_, [&] { return new_location("manifest"); });
  if (change.added != added_) {
    added_ = nullptr;  // Until its manifests are durable.
    added_manifests_ = WriteAdded(change, output);
  }

  Snapshot snapshot{
      .id = snapshot_id_,
      .sequence_number = table.format_version >= 2 ? Advanced(table.last_sequence_number) : 0,
      .manifest_list = new_location("manifest-list"),
      .schema_id = table.current_schema_id,
      .write_key = options_.write_key};
  const Snapshot* parent = HeadOf(table, options_.branch);
  Carried carried;
  if (parent != nullptr) {
    snapshot.parent_id = parent->id;
    carried = CarryOver(change, *parent, snapshot_id_, output);
  }
  of_attempt_ = {snapshot.manifest_list};
  for (const ManifestFile& manifest : carried.rewritten) of_attempt_.push_back(manifest.path);

  ManifestFiles manifests = added_manifests_;
  std::ranges::move(carried.rewritten, std::back_inserter(manifests));
  for (ManifestFile& manifest : manifests) manifest.sequence_number = snapshot.sequence_number;
  std::ranges::move(carried.kept, std::back_inserter(manifests));
  if (table.format_version >= 3) AssignRowIds(manifests, table, snapshot);
  output.Write(snapshot.manifest_list, SerializeManifestList(manifests, snapshot, table));
  output.Close();
  added_ = change.added;

  snapshot.timestamp_ms =
      std::max(runtime_.NowMs(), Advanced(table.last_updated_ms, parent != nullptr ? 1 : 0));
  return SealSnapshot(std::move(snapshot),
                      Overlay(options_.summary, Summarize(change, carried.removed, parent)));
}

}  // namespace calve
