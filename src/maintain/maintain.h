#pragma once

#include "columns/typed_rows.h"
#include "maintain/expiry.h"

// Table maintenance. `Maintain` runs three steps: compaction rewrites small files and those with
// deletes (compaction.h), expiry removes old snapshots and the files that only they reach
// (expiry.h), and orphan removal deletes files that no metadata reaches (orphans.cc). `Repair`
// makes a table with missing or corrupt files usable again (repair.cc).
//
// A table is "registered twice" if two names, perhaps in different catalogs, share its files
// (sharing.h). calve deletes no file of such a table. cleanup.h decides what may be deleted.
//
// To add a step, give it a file here, and call it from both Run and DryRun in maintain.cc. If it
// deletes files, it must check OwnsFiles and IsRegisteredTwice, and go through a `FileCleanup`.
namespace calve::maintain {

struct MaintainOptions {
  Retention retention;
  std::optional<int64_t> orphan_age_ms;
  bool dry_run = false;
};

// Compacts, expires snapshots and removes orphan files. Returns the counts of files and bytes
// before and after, or in a dry run one row for each thing that would be rewritten or removed.
TypedRows Maintain(Catalog& catalog, const TableName& name, const MaintainOptions& options);

// Maintains each table under `root`, or in the whole catalog if `root` is empty. A table that fails
// is skipped with a warning, and the call fails only after `report` has run.
void MaintainAll(Catalog& catalog, const Namespace& root, const MaintainOptions& options,
                 const TakeRows& report);

// Reads all of a table's metadata and current files, and reports each damaged file with a remedy.
// With `applies` it commits the remedies; without, any damage is an error. It deletes no file.
void Repair(Catalog& catalog, const TableName& name, bool applies, const TakeRows& report);

// Returns why the table needs maintenance, or "" if it does not.
std::string MaintenanceAdvice(const Table& table);

// Parses "90s", "15m", "12h" or "5d" into milliseconds. `what` names the option in an error.
int64_t ParseAge(std::string_view text, std::string_view what);

}  // namespace calve::maintain
