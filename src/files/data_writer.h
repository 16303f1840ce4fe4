#pragma once

#include <cstdint>

#include "base/bytes.h"
#include "columns/batch.h"
#include "format/manifest/manifest.h"
#include "format/metadata.h"
#include "storage/storage.h"

namespace calve::files {

struct DataWriterOptions {
  // These override the table's write.* properties.
  Properties properties;
  std::string name_prefix;
  // The memory for rows that wait to be partitioned, sorted or written. The rest is spilled.
  int64_t memory_bytes = 384 * kMiB;

  // If set, these columns are written instead of the current schema's.
  std::optional<Fields> columns;
  // If set, all rows belong to the partition of this file, whatever its spec.
  const DataFile* partition_of = nullptr;
  // Whether the rows already come in the table's sort order.
  bool is_sorted = false;
};

std::string DataDirectory(const TableMetadata& table);
// Returns where a new data file goes below `directory`. In the object-storage layout, directories
// that are named by a hash spread the requests. `partition` is a path, or empty.
std::string DataLocation(const std::string& directory, const Properties& properties,
                         const std::string& partition, const std::string& name);
// Whether files written for one version of a table have the location, format version, schema,
// partition spec and sort order that another version needs.
bool FilesFit(const TableMetadata& written, const TableMetadata& now);

// Writes rows as Parquet files in the table's current schema, partitioning and sort order. After a
// failure none of the files is left.
DataFiles WriteDataFiles(const RowStream& rows, const TableMetadata& table, Storage& storage,
                         Runtime& runtime, const DataWriterOptions& options);

}  // namespace calve::files
