#pragma once

#include "table/row_remover.h"
#include "table/write.h"

// What the modes of a write do to a table, wherever its files were written.
namespace calve {

// Fails, before any file is written, if the options do not fit the table.
void CheckOverwrite(const WriteOptions& options, const Table& table);

// Adds the files to the change, and removes the rows that they replace.
void AddAndOverwrite(std::shared_ptr<const DataFiles> files, const WriteOptions& options,
                     RowRemover& remover, Change& change);

}  // namespace calve
