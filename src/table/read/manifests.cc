#include "table/read/manifests.h"

#include "storage/location.h"

namespace calve::table {
namespace {

std::string ReadTableFile(const Table& table, const std::string& location) {
  try {
    return table.storage->Read(location);
  } catch (const Error& error) {
    const bool elsewhere =
        !table.metadata_location.empty() &&
        !storage::SameLocation(storage::Parent(storage::Parent(table.metadata_location)),
                               table.metadata->location);
    if (!elsewhere || !Contains(error.what(), location)) throw;
    Fail(error.kind(),
         "{}; if the table was copied here from {}, read it with --moved (moved=True in Python)",
         error.what(), table.metadata->location);
  }
}

ManifestFiles ParseListOf(const Table& table, const Snapshot& snapshot) {
  return WithParseContext(snapshot.manifest_list, [&] {
    return ParseManifestList(ReadTableFile(table, snapshot.manifest_list));
  });
}

// Counts the live data or delete files. Returns nothing if the manifest list omits its counts.
std::optional<int64_t> CountFiles(const ManifestFiles& manifests, bool of_deletes) {
  int64_t files = 0;
  for (const ManifestFile& manifest : manifests) {
    if (!manifest.added.files || !manifest.existing.files) return std::nullopt;
    if (manifest.holds_deletes == of_deletes)
      files += *manifest.added.files + *manifest.existing.files;
  }
  return files;
}

std::optional<int64_t> CountFilesOfParent(const Table& table, const Snapshot& snapshot,
                                          bool of_deletes) {
  const Snapshot* parent =
      snapshot.parent_id ? table.metadata->FindSnapshot(*snapshot.parent_id) : nullptr;
  if (parent == nullptr || parent->manifest_list.empty()) return std::nullopt;
  try {
    return CountFiles(ParseListOf(table, *parent), of_deletes);
  } catch (const Error& error) {
    if (!IsDamage(error)) throw;
    return std::nullopt;
  }
}

// A manifest list that is truncated between two blocks is valid Avro, so only the snapshot's
// summary can reveal it. calve's summaries count the manifests. Other engines' have only running
// totals of files, in which one writer's mistake passes to all later snapshots. So a shortfall
// against a total is certain only if the parent's list confirms it, or if the list is empty.
void CheckAgainstSummary(const Table& table, const Snapshot& snapshot,
                         const ManifestFiles& manifests, IfMaybeTruncated if_truncated) {
  const Properties summary = snapshot.Summary();
  const auto count = [&](std::string_view key) {
    return ParseNumber<int32_t>(GetText(summary, key)).value_or(0) + int64_t{0};
  };
  const auto finding = [&](int64_t listed, std::string_view what, int64_t recorded) {
    return Format("{} is cut short: it lists {} {}, but its snapshot recorded {}",
                  snapshot.manifest_list, listed, what, recorded);
  };
  if (GetText(summary, "engine-name") == "calve" && summary.contains("manifests-kept")) {
    const int64_t recorded = count("manifests-created") + count("manifests-kept");
    if (std::ssize(manifests) >= recorded) return;
    throw Error(kCorrupt, finding(std::ssize(manifests), "manifests", recorded));
  }
  for (const bool of_deletes : {false, true}) {
    const char* kind = of_deletes ? "delete" : "data";
    const int64_t recorded = count(Format("total-{}-files", kind));
    const int64_t listed = CountFiles(manifests, of_deletes).value_or(recorded);
    if (listed >= recorded) continue;
    const std::optional<int64_t> before = CountFilesOfParent(table, snapshot, of_deletes);
    const int64_t added = count(Format("added-{}-files", kind));
    const int64_t kept =
        before.value_or(0) - count(of_deletes ? "removed-delete-files" : "deleted-data-files");
    if (before && listed >= kept + added) continue;
    // A deletion vector replaces the one before it, and DuckDB does not count that as removed.
    if (of_deletes && table.metadata->format_version >= 3 &&
        listed >= std::max<int64_t>({kept, added, 1}))
      continue;
    const std::string text = finding(listed, Format("{} files", kind), recorded);
    if (before || manifests.empty() || if_truncated == IfMaybeTruncated::kFail)
      throw Error(kCorrupt, text);
    table.runtime->Warn(Format("either a summary is wrong, or {}", text));
  }
}

}  // namespace

ManifestFiles ReadManifestList(const Table& table, const Snapshot& snapshot,
                               IfMaybeTruncated if_truncated) {
  return WithRepairHint([&] {
    ManifestFiles manifests;
    if (!snapshot.manifest_list.empty()) {
      manifests = ParseListOf(table, snapshot);
      CheckAgainstSummary(table, snapshot, manifests, if_truncated);
      return manifests;
    }
    for (const std::string& path : snapshot.manifests) {
      manifests.push_back(WithParseContext(
          path, [&] { return DescribeManifest(ReadTableFile(table, path), path, snapshot.id); }));
    }
    return manifests;
  });
}

void ReadManifest(const Table& table, const ManifestFile& manifest, const EntryFilter& filter,
                  const std::function<void(ManifestEntry&&)>& take) {
  if (manifest.key_metadata) Fail(kUnsupported, "{}: encryption is not supported", manifest.path);
  WithRepairHint([&] {
    WithParseContext(manifest.path, [&] {
      ParseManifest(table.storage->Read(manifest.path), manifest, *table.metadata, filter, take);
    });
  });
}

std::string IdentityOf(const DataFile& file) {
  return file.content_offset ? Format("{}@{}", file.path, *file.content_offset) : file.path;
}

std::string IdentityOf(const ManifestFile& manifest) {
  return Format("{} {} {}", manifest.path, manifest.sequence_number,
                manifest.first_row_id.value_or(-1));
}

int64_t StoredBytesOf(const DataFile& file) { return file.content_size.value_or(file.bytes); }

std::optional<std::string> ReferencedDataFile(const DataFile& deletes) {
  if (deletes.content != Content::kPositionDeletes) return std::nullopt;
  if (deletes.referenced_data_file) return deletes.referenced_data_file;
  const ColumnStats* paths = deletes.StatsOf(kDeletedPathColumnId);
  return paths != nullptr && paths->lower == paths->upper ? paths->lower : std::nullopt;
}

}  // namespace calve::table
