#pragma once

#include <vector>

#include "base/properties.h"
#include "format/manifest/manifest.h"
#include "parquet/write/file_writer.h"

namespace calve::files {

// Turns a Parquet file's statistics into a manifest's, as the table's write.metadata.metrics.*
// properties say.
class Metrics {
 public:
  Metrics(const std::vector<parquet::Leaf>& leaves, const Properties& properties);

  // Fills in the size, row count, split offsets and column statistics of a closed file.
  void Describe(const parquet::FileWriter& written, DataFile& file) const;

 private:
  struct Mode {
    bool counts = true;
    size_t bound_length = 0;  // 0 for no bounds.
  };

  static Mode ParseMode(const std::string& text);

  const std::vector<parquet::Leaf>& leaves_;
  std::vector<Mode> modes_;
};

}  // namespace calve::files
