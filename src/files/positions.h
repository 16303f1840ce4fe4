#pragma once

#include <roaring/roaring64map.hh>
#include <string>
#include <unordered_map>

#include "files/deletes.h"

// Deletes by position: deletion vectors from format version 3 on, and Parquet files before it.
namespace calve::files {

// Deleted positions by data file. Paths lack the scheme and host, which engines spell differently.
struct PositionsByPath {
  std::unordered_map<std::string, Positions> positions;

  int64_t Memory() const;
};

Positions ParseDeletionVector(std::string_view blob);
Positions ReadDeletionVector(const DataFile& file, Storage& storage);
PositionsByPath ReadPositionDeletes(const DataFile& file, const ReadContext& context);

// Writes a file that deletes these rows of one data file.
DataFile WriteDeletes(const DataFile& target, const Positions& positions,
                      const TableMetadata& table, Storage& storage, Runtime& runtime);

// Makes the request leave out the rows at these positions too.
void SkipPositions(Positions positions, ReadRequest& request);

}  // namespace calve::files
