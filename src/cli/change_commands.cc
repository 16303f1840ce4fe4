#include "api/requests.h"
#include "cli/commands.h"
#include "maintain/maintain.h"
#include "table/reports.h"

namespace calve::cli {

void Delete(const Arguments& arguments) {
  const Filter filter = ParseFilter(arguments.scan.filter.value_or(""));
  const std::string key = CheckedWriteKey(arguments.append.write_key);
  const auto [catalog, name] = AddressOf(arguments);
  const CommitResult result =
      CommitChange(*catalog, name, PlanDelete(*catalog, name, filter, false, arguments.branch),
                   {.snapshot = {.write_key = key, .branch = arguments.branch}});
  Print(RowsOf(ColumnsOf({{"Rows Deleted", TypeId::kLong}}), {{result.counts.deleted}}),
        arguments.output);
}

void RollBackTable(const Arguments& arguments) {
  if (!arguments.scan.snapshot && !arguments.scan.as_of_ms && !arguments.scan.ref)
    Fail(kUsage,
         "say where to with --snapshot, --as-of or --ref; calve history lists the snapshots");
  ReturnTo(AddressOf(arguments), arguments.scan);
}

void Drop(const Arguments& arguments) {
  const auto [catalog, name] = AddressOf(arguments);
  if (arguments.purge)
    PurgeTable(*catalog, catalog->LoadTable(name));
  else
    catalog->DropTable(name);
}

void Alter(const Arguments& arguments) {
  Alterations wanted = arguments.alter;
  wanted.rename = ParsePairs(arguments.renames, "--rename takes OLD=NEW");
  wanted.properties = ParsePairs(arguments.properties, "--property takes KEY=VALUE");
  if (arguments.format_version)
    wanted.properties["format-version"] = std::to_string(*arguments.format_version);
  AlterTable(AddressOf(arguments), wanted, arguments.scan);
}

void MaintainTable(const Arguments& arguments) {
  MaintainOptions options{.retention = {.keep_snapshots = arguments.keep_snapshots},
                          .dry_run = arguments.dry_run};
  if (arguments.older_than)
    options.retention.older_than_ms = ParseAge(*arguments.older_than, "--older-than");
  if (arguments.orphans_older_than)
    options.orphan_age_ms = ParseAge(*arguments.orphans_older_than, "--orphans-older-than");
  const auto [catalog, name] = AddressOf(arguments);
  Print(Maintain(*catalog, name, options), arguments.output);
}

}  // namespace calve::cli
