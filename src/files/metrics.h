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
  struct Mode {
    bool counts = true;
    size_t bound_length = 0;  // 0 for no bounds.
  };

  Metrics(const std::vector<parquet::Leaf>& leaves, const Properties& properties);

  // Fills in the size, row count, split offsets and column statistics of a closed file.
  void Describe(const parquet::FileWriter& written, DataFile& file) const;
  // Adds what the leaf's mode keeps of its counts and whole bounds. A null bound is unknown.
  void Add(size_t leaf, const ColumnStats& counts, const Value& lower, const Value& upper,
           DataFile& file) const;
  const Mode& ModeOf(size_t leaf) const { return modes_[leaf]; }

 private:
  static Mode ParseMode(const std::string& text);

  const std::vector<parquet::Leaf>& leaves_;
  std::vector<Mode> modes_;
};

}  // namespace calve::files
