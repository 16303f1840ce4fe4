#pragma once

#include <vector>

#include "base/properties.h"
#include "data/parquet/file_writer.h"
#include "format/manifest.h"

namespace calve {

// Turns a Parquet file's statistics into a manifest's, as the table's write.metadata.metrics.*
// properties say.
class Metrics {
 public:
  Metrics(const std::vector<pq::Leaf>& leaves, const Properties& properties);

  // Fills in the size, row count, split offsets and column statistics of a closed file.
  void Describe(const pq::FileWriter& written, DataFile& file) const;

 private:
  struct Mode {
    bool counts = true;
    size_t bound_length = 0;  // 0 for no bounds.
  };

  static Mode ParseMode(const std::string& text);

  const std::vector<pq::Leaf>& leaves_;
  std::vector<Mode> modes_;
};

}  // namespace calve
