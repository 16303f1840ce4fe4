#include "table/summary.h"

#include <array>

namespace calve {
namespace {

struct Counter {
  int64_t FileCounts::* member;
  std::string_view name;
  std::string_view removed_prefix;
};

constexpr std::array<Counter, 6> kCounters = {{
    {&FileCounts::data_files, "data-files", "deleted"},
    {&FileCounts::records, "records", "deleted"},
    {&FileCounts::delete_files, "delete-files", "removed"},
    {&FileCounts::bytes, "files-size", "removed"},
    {&FileCounts::position_deletes, "position-deletes", "removed"},
    {&FileCounts::equality_deletes, "equality-deletes", "removed"},
}};

std::string OperationOf(const FileCounts& added, const FileCounts& removed) {
  if (removed.data_files + removed.delete_files + added.delete_files == 0) return "append";
  return added.data_files == 0 ? "delete" : "overwrite";
}

}  // namespace

FileCounts FileCounts::Of(const DataFiles& files) {
  FileCounts counts;
  for (const DataFile& file : files) counts.Add(file);
  return counts;
}

void FileCounts::Add(const DataFile& file) {
  ++(file.content == Content::kData ? data_files : delete_files);
  (file.content == Content::kData              ? records
   : file.content == Content::kPositionDeletes ? position_deletes
                                               : equality_deletes) += file.rows;
  bytes += file.content_size.value_or(file.bytes);
  partitions.insert(KeyOf(file.partition));
}

Properties Summarize(const FileCounts& added, const FileCounts& removed,
                     const std::optional<Properties>& parent) {
  std::set<std::string> partitions = added.partitions;
  partitions.insert(removed.partitions.begin(), removed.partitions.end());
  Properties summary = {{"operation", OperationOf(added, removed)},
                        {"changed-partition-count", std::to_string(partitions.size())},
                        {"engine-name", "calve"}};
  for (const auto& [member, name, removed_prefix] : kCounters) {
    if (added.*member > 0) summary[Format("added-{}", name)] = std::to_string(added.*member);
    if (removed.*member > 0)
      summary[Format("{}-{}", removed_prefix, name)] = std::to_string(removed.*member);
    const std::string total = Format("total-{}", name);
    // A total that the parent lacks cannot be known.
    auto count = parent ? ParseNumber<int64_t>(GetText(*parent, total)) : removed.*member;
    if (count && !__builtin_add_overflow(*count, added.*member - removed.*member, &*count))
      summary[total] = std::to_string(*count);
  }
  return summary;
}

}  // namespace calve
