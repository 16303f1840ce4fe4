#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "data/deletes.h"

namespace calve {

// The one data file that all of these deletes are in, if that is known.
std::optional<std::string> TargetOf(const DataFile& deletes);

// Finds the delete files that apply to a data file, by the spec's rules of scope.
class DeleteIndex {
 public:
  void Add(ManifestEntry entry, const TableMetadata& table);
  DeleteFiles For(const ManifestEntry& data) const;

 private:
  struct Entry {
    int64_t sequence_number;
    std::shared_ptr<const DataFile> file;
  };
  using Entries = std::vector<Entry>;

  Entries global_;
  std::unordered_map<std::string, Entries> by_partition_;
  std::unordered_map<std::string, Entries> by_data_file_;
};

}  // namespace calve
