#pragma once

#include "data/deletes.h"

namespace calve {

// Writes a file that deletes these rows of one data file: a deletion vector in format version 3,
// and position deletes before it.
DataFile WriteDeletes(const DataFile& target, const Positions& positions,
                      const TableMetadata& table, Storage& storage, Runtime& runtime);

}  // namespace calve
