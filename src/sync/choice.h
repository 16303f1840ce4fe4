#pragma once

#include "sync/source.h"

// Which of the source's tables and columns the options choose.
namespace calve::sync {

// Fails if an option names what the source does not have.
void CheckNames(const SyncOptions& options, const std::vector<SourceTable>& tables);
bool IsChosen(const SyncOptions& options, const std::string& table);

// Moves columns to `excluded`: those that the options name, and those that an earlier run has left
// out, unless the options include them again. `earlier` has the id of each of those by its name.
SourceTable WithoutExcluded(SourceTable table, const SyncOptions& options,
                            const Properties& earlier);

}  // namespace calve::sync
