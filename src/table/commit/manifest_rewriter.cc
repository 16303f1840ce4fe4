#include "table/commit/manifest_rewriter.h"

#include <algorithm>

#include "base/threads/interrupt.h"
#include "base/threads/threads.h"
#include "table/read/manifests.h"

namespace calve::table {
namespace {

bool IsSmall(const ManifestFile& manifest, const TableMetadata& table) {
  return manifest.bytes < TargetManifestBytes(table) / 2;
}

// Returns the indexes of the manifests that are small enough to merge. It leaves out specs with a
// partition field that is not scalar, since calve could not write their values back.
std::map<ManifestKind, std::vector<size_t>> SmallByKind(const ManifestFiles& manifests,
                                                        const TableMetadata& table) {
  std::map<ManifestKind, std::vector<size_t>> small;
  for (size_t i = 0; i < manifests.size(); ++i) {
    if (IsSmall(manifests[i], table) && manifests[i].MayHaveLiveFiles())
      small[{manifests[i].spec_id, manifests[i].holds_deletes}].push_back(i);
  }
  std::erase_if(small, [&](const auto& of_kind) {
    return std::ranges::any_of(table.PartitionType(table.SpecById(of_kind.first.first)),
                               [](const Field& f) { return !f.type.IsScalar(); });
  });
  return small;
}

// Returns the indexes of the small manifests of each kind that has enough of them to be merged.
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

// Format version 1 lets a manifest list omit counts, but calve writes no list without them.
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
  if (change.removed->empty()) return change.replaces_all;
  bool holds = false;
  const auto look = [&](const DataFile& file) {
    holds = holds || change.removed->contains(IdentityOf(file));
    return false;
  };
  ReadManifest(change.staged, manifest, {.keep = look}, nullptr);
  return holds;
}

}  // namespace

int64_t CountSmallManifests(const ManifestFiles& manifests, const TableMetadata& table) {
  int64_t most = 0;
  for (const auto& [kind, small] : SmallByKind(manifests, table))
    most = std::max<int64_t>(most, std::ssize(small));
  return most;
}

InheritedManifests ManifestRewriter::FilterAndMerge(const Change& change, const Snapshot& parent,
                                                    int64_t snapshot_id, ManifestOutput& output,
                                                    std::set<std::string>& partitions) {
  ManifestFiles manifests = ReadManifestList(change.staged, parent, IfMaybeTruncated::kFail);
  std::erase_if(manifests, [](const ManifestFile& m) { return !m.MayHaveLiveFiles(); });
  const bool removes_others = removed_ && removed_ != change.removed && !change.removed->empty();
  DropOutdated(change, manifests);
  RewriteRest(change, manifests, snapshot_id, output, partitions);
  // A file that only this attempt removes may be in a manifest that an earlier one kept or rewrote.
  if (removes_others && !HasRemovedAll()) {
    rewrites_.clear();
    untouched_.clear();
    RewriteRest(change, manifests, snapshot_id, output, partitions);
  }

  InheritedManifests result;
  std::set<std::string_view> replaced;
  for (const Rewrite& rewrite : rewrites_) {
    replaced.insert(rewrite.inputs.begin(), rewrite.inputs.end());
    std::ranges::copy(rewrite.outputs, std::back_inserter(result.rewritten));
    result.removed.Add(rewrite.counts);
  }
  std::erase_if(manifests, [&](const ManifestFile& m) { return replaced.contains(IdentityOf(m)); });
  result.kept = std::move(manifests);
  return result;
}

void ManifestRewriter::DropOutdated(const Change& change, const ManifestFiles& manifests) {
  const TableMetadata& table = *change.staged.metadata;
  if (!table_ || table_->format_version != table.format_version ||
      table_->CurrentSchema().fields != table.CurrentSchema().fields ||
      replaces_all_ != change.replaces_all)
    *this = {};
  std::set<std::string> live;
  for (const ManifestFile& manifest : manifests) live.insert(IdentityOf(manifest));
  const auto is_live = [&](const std::string& manifest) { return live.contains(manifest); };
  const auto is_still_removed = [&](const std::string& file) {
    return change.removed->contains(file);
  };
  std::erase_if(rewrites_, [&](const Rewrite& rewrite) {
    return !std::ranges::all_of(rewrite.inputs, is_live) ||
           (removed_ != change.removed && !std::ranges::all_of(rewrite.removed, is_still_removed));
  });
  table_ = change.staged.metadata;
  removed_ = change.removed;
  replaces_all_ = change.replaces_all;
}

void ManifestRewriter::RewriteRest(const Change& change, const ManifestFiles& manifests,
                                   int64_t snapshot_id, ManifestOutput& output,
                                   std::set<std::string>& partitions) {
  const Table& table = change.staged;
  // Merging is slow, and a slow retry would lose to the next rival. So an attempt that can reuse
  // earlier rewrites merges no further manifests.
  const std::set<size_t> merged =
      rewrites_.empty() ? DueForMerging(manifests, change) : std::set<size_t>();
  std::set<std::string> done = untouched_;
  for (const Rewrite& rewrite : rewrites_)
    done.insert(rewrite.inputs.begin(), rewrite.inputs.end());
  std::vector<size_t> pending;
  for (size_t i = 0; i < manifests.size(); ++i) {
    if (merged.contains(i) || !done.contains(IdentityOf(manifests[i]))) pending.push_back(i);
  }
  std::vector<uint8_t> is_due(manifests.size());
  const int threads = change.removed->empty() ? 1 : storage::ThreadsFor(table.metadata->location);
  ConcurrentFor(pending.size(), threads, [&](size_t at) {
    const size_t i = pending[at];
    if (merged.contains(i) || LacksCounts(manifests[i]) || HoldsRemoved(manifests[i], change))
      is_due[i] = 1;
  });

  // Each large manifest is rewritten alone, so that its rewrite survives another writer's merge.
  std::vector<std::vector<const ManifestFile*>> groups(1);
  for (const size_t i : pending) {
    if (is_due[i] == 0)
      untouched_.insert(IdentityOf(manifests[i]));
    else
      (IsSmall(manifests[i], *table.metadata) ? groups[0] : groups.emplace_back())
          .push_back(&manifests[i]);
  }
  for (const auto& group : groups) {
    Rewrite rewrite;
    for (const ManifestFile* manifest : group) {
      CheckInterrupt();
      rewrite.inputs.push_back(IdentityOf(*manifest));
      // If another writer invalidates this rewrite, the manifest must be examined again.
      untouched_.erase(rewrite.inputs.back());
      // DuckDB aborts on a manifest whose spec has lost a column, and deleted entries are optional.
      const bool omits_removed =
          HasLostAColumn(table.metadata->SpecById(manifest->spec_id), *table.metadata);
      ReadManifest(table, *manifest, {}, [&](ManifestEntry&& entry) {
        const bool is_named = change.removed->contains(IdentityOf(entry.file));
        const bool is_removed = change.replaces_all || is_named;
        entry.status = is_removed ? EntryStatus::kDeleted : EntryStatus::kExisting;
        if (is_named) rewrite.removed.push_back(IdentityOf(entry.file));
        if (is_removed) {
          entry.snapshot_id = snapshot_id;
          rewrite.counts.Add(entry.file);
          partitions.insert(KeyOf(entry.file.partition));
        }
        if (!is_removed || !omits_removed) output.Add(entry);
      });
    }
    rewrite.outputs = output.Flush();
    if (!group.empty()) rewrites_.push_back(std::move(rewrite));
  }
}

bool ManifestRewriter::HasRemovedAll() const {
  std::set<std::string_view> found;
  for (const Rewrite& rewrite : rewrites_)
    found.insert(rewrite.removed.begin(), rewrite.removed.end());
  return found.size() == removed_->size();
}

}  // namespace calve::table
