#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>

#include "base/properties.h"
#include "format/manifest.h"

namespace calve {

// The files that a snapshot adds, or those that it removes.
struct FileCounts {
  int64_t data_files = 0;
  int64_t delete_files = 0;
  int64_t records = 0;
  int64_t bytes = 0;
  int64_t position_deletes = 0;
  int64_t equality_deletes = 0;
  std::set<std::string> partitions;

  static FileCounts Of(const DataFiles& files);
  void Add(const DataFile& file);
};

// A snapshot's summary. Its totals go on from the parent's summary; without one, the added files
// are all that the table holds.
Properties Summarize(const FileCounts& added, const FileCounts& removed,
                     const std::optional<Properties>& parent);

}  // namespace calve
