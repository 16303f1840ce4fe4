#pragma once

#include <cstdint>

#include "base/bytes.h"
#include "data/batch.h"
#include "format/manifest.h"
#include "format/metadata.h"
#include "storage/storage.h"

namespace calve {

struct DataWriterOptions {
  // Laid over the table's own write.* properties.
  Properties properties;
  std::string name_prefix;
  // For rows that wait to be partitioned, sorted or written. What does not fit is spilled.
  int64_t memory_bytes = 384 * kMiB;
};

// Writes rows as Parquet files in the table's current schema, partitioning and sort order. After a
// failure none of the files is left.
DataFiles WriteDataFiles(const RowStream& rows, const TableMetadata& table, Storage& storage,
                         Runtime& runtime, const DataWriterOptions& options);

}  // namespace calve
