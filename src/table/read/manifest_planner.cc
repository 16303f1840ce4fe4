#include "table/read/manifest_planner.h"

#include <algorithm>

#include "storage/location.h"
#include "table/read/manifests.h"

namespace calve::table {
namespace {

size_t PositionOf(const PartitionSpec& spec, int partition_field_id) {
  return std::ranges::find(spec.fields, partition_field_id, &PartitionField::id) -
         spec.fields.begin();
}

std::string PartitionKey(const DataFile& file) {
  return std::to_string(file.spec_id) + ":" + KeyOf(file.partition);
}

expr::BoundsLookup BoundsIn(const DataFile& file, const PartitionSpec& spec) {
  return [&](const Expr& predicate) {
    for (size_t i = 0; i < spec.fields.size(); ++i) {
      const PartitionField& field = spec.fields[i];
      if (field.source_id == predicate.field_id && field.transform.kind == Transform::kIdentity)
        return expr::BoundsOf(file.partition[i]);
    }
    // Statistics say nothing of a row lineage column, since a stored null stands for "inherited".
    if (predicate.field_id >= kLastUpdatedColumnId) return expr::Bounds{};
    const ColumnStats* stats = file.StatsOf(predicate.field_id);
    expr::Bounds bounds = expr::BoundsFor(predicate, stats);
    // For a field of a struct, Java may not count the rows in which the struct itself is null.
    if (stats != nullptr && stats->values != file.rows) bounds.may_have_nulls = true;
    return bounds;
  };
}

}  // namespace

ManifestPlanner::ManifestPlanner(Table table, Expr filter)
    : table_(std::move(table)), filter_(std::move(filter)) {
  for (const PartitionSpec& spec : table_.metadata->specs)
    partition_filters_[spec.id] = expr::ProjectOnto(spec, filter_);
}

bool ManifestPlanner::MayHaveMatches(const ManifestFile& manifest) const {
  const PartitionSpec& spec = table_.metadata->SpecById(manifest.spec_id);
  return manifest.MayHaveLiveFiles() &&
         expr::MayMatch(partition_filters_.at(spec.id), [&](const Expr& predicate) {
           const size_t position = PositionOf(spec, predicate.field_id);
           return position < manifest.partitions.size()
                      ? expr::BoundsOf(manifest.partitions[position], predicate.type)
                      : expr::Bounds{};
         });
}

bool ManifestPlanner::PartitionMayMatch(const DataFile& file, const PartitionSpec& spec) const {
  return expr::MayMatch(partition_filters_.at(spec.id), [&](const Expr& predicate) {
    return expr::BoundsOf(file.partition[PositionOf(spec, predicate.field_id)]);
  });
}

void ManifestPlanner::ReadData(const ManifestFile& manifest, bool only_added,
                               const std::function<void(ScanTask&&)>& take) const {
  const PartitionSpec& spec = table_.metadata->SpecById(manifest.spec_id);
  EntryFilter wanted{.columns = expr::FieldIdsOf(filter_)};
  if (filter_.op != expr::Op::kTrue) {
    wanted.keep = [&](const DataFile& file) {
      return PartitionMayMatch(file, spec) && expr::MayMatch(filter_, BoundsIn(file, spec));
    };
  }
  ReadManifest(table_, manifest, wanted, [&](ManifestEntry&& entry) {
    if (entry.file.content != Content::kData)
      Fail(kCorrupt, "it lists a delete file among data files");
    if (only_added &&
        (entry.status != EntryStatus::kAdded || entry.snapshot_id != manifest.added_snapshot_id))
      return;
    ScanTask task{.sequence_number = entry.sequence_number.value_or(0),
                  .residual = expr::Residual(filter_, BoundsIn(entry.file, spec))};
    task.file = std::move(entry.file);
    take(std::move(task));
  });
}

DeleteIndex::Entries ManifestPlanner::ReadDeletes(const ManifestFile& manifest) const {
  const PartitionSpec& spec = table_.metadata->SpecById(manifest.spec_id);
  DeleteIndex::Entries entries;
  ReadManifest(table_, manifest, {}, [&](ManifestEntry&& entry) {
    if (entry.file.content == Content::kData)
      Fail(kCorrupt, "it lists a data file among delete files");
    if (!PartitionMayMatch(entry.file, spec)) return;
    entries.push_back(
        {entry.sequence_number.value_or(0), std::make_shared<DataFile>(std::move(entry.file))});
  });
  return entries;
}

void DeleteIndex::Add(const Entries& entries, const TableMetadata& table) {
  for (const Entry& entry : entries) {
    const DataFile& file = *entry.file;
    if (const auto path = ReferencedDataFile(file)) {
      by_data_file_[std::string(storage::PathPart(*path))].push_back(entry);
    } else if (file.content == Content::kPositionDeletes ||
               !table.SpecById(file.spec_id).IsUnpartitioned()) {
      by_partition_[PartitionKey(file)].push_back(entry);
    } else {
      global_.push_back(entry);
    }
  }
}

files::DeleteFiles DeleteIndex::For(const ScanTask& data) const {
  files::DeleteFiles found;
  const auto add = [&](const Entries& entries) {
    for (const auto& [sequence_number, file] : entries) {
      // A position delete can hit rows of its own commit; an equality delete cannot.
      if (file->content == Content::kEqualityDeletes ? data.sequence_number < sequence_number
                                                     : data.sequence_number <= sequence_number)
        found.push_back(file);
    }
  };
  const auto add_from = [&](const auto& scopes, const std::string& key) {
    if (const auto scope = scopes.find(key); scope != scopes.end()) add(scope->second);
  };
  add(global_);
  if (!by_partition_.empty()) add_from(by_partition_, PartitionKey(data.file));
  if (!by_data_file_.empty())
    add_from(by_data_file_, std::string(storage::PathPart(data.file.path)));
  if (std::ranges::any_of(found, &DataFile::IsDeletionVector)) {
    std::erase_if(found, [](const auto& file) {
      return file->content == Content::kPositionDeletes && !file->IsDeletionVector();
    });
  }
  return found;
}

}  // namespace calve::table
