#include "table/delete_index.h"

#include <algorithm>

#include "storage/location.h"

namespace calve {
namespace {

std::string PartitionKey(const DataFile& file) {
  return std::to_string(file.spec_id) + ":" + KeyOf(file.partition);
}

}  // namespace

std::optional<std::string> TargetOf(const DataFile& deletes) {
  if (deletes.content != Content::kPositionDeletes) return std::nullopt;
  if (deletes.referenced_data_file) return deletes.referenced_data_file;
  const ColumnStats* paths = deletes.StatsOf(kDeletedPathColumnId);
  return paths != nullptr && paths->lower == paths->upper ? paths->lower : std::nullopt;
}

void DeleteIndex::Add(ManifestEntry entry, const TableMetadata& table) {
  const DataFile& file = entry.file;
  Entries* scope = &global_;
  if (const auto target = TargetOf(file)) {
    scope = &by_data_file_[std::string(PathPart(*target))];
  } else if (file.content == Content::kPositionDeletes ||
             !table.SpecById(file.spec_id).IsUnpartitioned()) {
    scope = &by_partition_[PartitionKey(file)];
  }
  scope->push_back({.sequence_number = entry.sequence_number.value_or(0),
                    .file = std::make_shared<DataFile>(std::move(entry.file))});
}

DeleteFiles DeleteIndex::For(const ManifestEntry& data) const {
  DeleteFiles found;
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
  if (!by_data_file_.empty()) add_from(by_data_file_, std::string(PathPart(data.file.path)));
  if (std::ranges::any_of(found, &DataFile::IsDeletionVector)) {
    std::erase_if(found, [](const auto& file) {
      return file->content == Content::kPositionDeletes && !file->IsDeletionVector();
    });
  }
  return found;
}

}  // namespace calve
