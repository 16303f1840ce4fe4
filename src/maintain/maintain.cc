#include "maintain/maintain.h"

#include <algorithm>

#include "base/time/calendar.h"
#include "columns/column.h"
#include "maintain/compaction.h"
#include "table/read/manifests.h"

namespace calve::maintain {
namespace {

using enum TypeId;

constexpr int64_t kDayMs = kSecondsPerDay * 1000;
constexpr int64_t kOrphanAgeMs = 3 * kDayMs;

// Runs `step`, and repeats it on the reloaded table if a concurrent expiry deletes a file it reads.
template <class Step>
auto RetryOnNewest(Catalog& catalog, Table& table, const Step& step) {
  while (true) {
    try {
      return step();
    } catch (const Error& error) {
      if (error.kind() != kNoSuchFile) throw;
      Table now = catalog.LoadTable(table.name);
      if (now.metadata_location == table.metadata_location ||
          now.metadata->uuid != table.metadata->uuid)
        throw;
      table = std::move(now);
    }
  }
}

struct Amount {
  std::string what;
  int64_t files = 0;
  int64_t bytes = 0;
};

template <class Files, class Bytes>
Amount AmountOf(const char* what, const Files& files, const Bytes& bytes_of) {
  Amount amount{what, std::ssize(files)};
  for (const auto& file : files) amount.bytes += std::invoke(bytes_of, file);
  return amount;
}

std::vector<Amount> AmountsOf(const Table& table) {
  const CurrentFiles files = CurrentFilesOf(table);
  return {AmountOf("data files", files.data, [](const auto& task) { return task.file.bytes; }),
          AmountOf("delete files", files.deletes, table::StoredBytesOf),
          AmountOf("manifests", files.manifests, &ManifestFile::bytes)};
}

// Keeps the snapshot that a compaction replaced for its running readers, unless an age is set.
Retention PinningReplaced(Retention retention, const TableMetadata& table,
                          std::optional<int64_t> replaced) {
  if (!retention.older_than_ms && !table.properties.contains("history.expire.max-snapshot-age-ms"))
    retention.pinned_snapshot_id = replaced;
  return retention;
}

TypedRows Run(Catalog& catalog, Table table, const MaintainOptions& options) {
  const auto amounts = [&] {
    return RetryOnNewest(catalog, table, [&] { return AmountsOf(table); });
  };
  const std::vector<Amount> before = amounts();
  const int64_t snapshots_before = std::ssize(table.metadata->snapshots);
  StoredFiles expired;
  // Near the catalog's limit on metadata size, expiry must first make room for the compaction.
  if (OwnsFiles(table) && !SnapshotsOverSizeLimit(table).empty()) {
    ExpiryResult early = ExpireSnapshots(catalog, table, options.retention);
    table = early.table;
    expired = std::move(early.deleted).value_or(StoredFiles{});
  }
  const table::CommitResult compacted = Compact(catalog, table);
  table = compacted.table;

  StoredFiles orphans;
  if (OwnsFiles(table)) {
    const Retention retention =
        PinningReplaced(options.retention, *table.metadata,
                        compacted.snapshot ? compacted.snapshot->parent_id : std::nullopt);
    ExpiryResult expiry =
        RetryOnNewest(catalog, table, [&] { return ExpireSnapshots(catalog, table, retention); });
    table = expiry.table;
    if (expiry.deleted) {
      expired.merge(*expiry.deleted);
      orphans = RetryOnNewest(catalog, table, [&] {
        return FindOrphans(catalog, table, options.orphan_age_ms.value_or(kOrphanAgeMs));
      });
      // A power cut must not undo the commit that made them orphans.
      if (!orphans.empty()) catalog.MakeDurable(catalog.LoadTable(table.name));
      FileCleanup(table).Delete(orphans);
    }
  }

  const std::vector<Amount> after = amounts();
  RowsBuilder rows{{"what", kString},
                   {"before", kLong},
                   {"after", kLong},
                   {"bytes_before", kLong},
                   {"bytes_after", kLong}};
  const auto add = [&](const Amount& from, const Amount& to) {
    rows.Add({from.what, from.files, to.files, from.bytes, to.bytes});
  };
  for (size_t i = 0; i < before.size(); ++i) add(before[i], after[i]);
  rows.Add({std::string("snapshots"), snapshots_before, std::ssize(table.metadata->snapshots)});
  add(AmountOf("expired files", expired, &StoredFiles::value_type::second), {});
  add(AmountOf("orphan files", orphans, &StoredFiles::value_type::second), {});
  return rows.Finish();
}

// Returns the table with an empty snapshot standing in for the one that a compaction would add.
Table AsIfCompacted(const Table& table) {
  Table compacted = table;
  const auto metadata = std::make_shared<TableMetadata>(*table.metadata);
  int64_t& head = metadata->refs.at(std::string(kMainBranch)).snapshot_id;
  metadata->snapshots.push_back(std::make_shared<Snapshot>(
      Snapshot{.id = -1, .parent_id = head, .timestamp_ms = table.runtime->NowMs()}));
  head = -1;
  compacted.metadata = metadata;
  return compacted;
}

TypedRows DryRun(Catalog& catalog, const Table& table, const MaintainOptions& options) {
  RowsBuilder rows{{"action", kString}, {"what", kString}, {"bytes", kLong}};
  const auto add = [&](const std::string& action, const std::string& what, Value bytes = {}) {
    rows.Add({action, what, std::move(bytes)});
  };
  const CurrentFiles files = CurrentFilesOf(table);
  const CompactionPlan plan(table, files);
  std::set<std::string> rewritten = plan.dangling_deletes;
  for (const auto& group : plan.groups) {
    for (const table::ScanTask& task : group) rewritten.insert(table::IdentityOf(task.file));
  }
  FileCleanup cleanup(table);
  const auto sort_out = [&](const DataFile& file) {
    if (!rewritten.contains(table::IdentityOf(file))) return cleanup.Keep(file.path);
    add("compact", file.path, table::StoredBytesOf(file));
  };
  for (const table::ScanTask& task : files.data) sort_out(task.file);
  std::ranges::for_each(files.deletes, sort_out);
  for (const ManifestFile& manifest : files.manifests) {
    if (plan.empty() || files.manifests.size() == 1)
      cleanup.Keep(manifest.path);
    else
      add("merge manifest", manifest.path, manifest.bytes);
  }

  if (OwnsFiles(table)) {
    const Table compacted = plan.empty() ? table : AsIfCompacted(table);
    const Expired expired(compacted,
                          PinningReplaced(options.retention, *table.metadata,
                                          table.metadata->SnapshotIdAt(kMainBranch)),
                          table.runtime->NowMs());
    for (const std::string& ref : expired.refs) add("expire ref", ref);
    for (const int64_t id : expired.snapshots) add("expire snapshot", std::to_string(id));
    const auto unreached = FilesOnlyOf(expired.snapshots, compacted, cleanup);
    if (unreached && (unreached->empty() || !IsRegisteredTwice(catalog, table))) {
      for (const auto& [location, bytes] : *unreached) add("delete", location, bytes);
      for (const auto& [location, bytes] :
           FindOrphans(catalog, table, options.orphan_age_ms.value_or(kOrphanAgeMs)))
        add("delete orphan", location, bytes);
    }
  }
  return rows.Finish();
}

}  // namespace

TypedRows Maintain(Catalog& catalog, const TableName& name, const MaintainOptions& options) {
  if (options.retention.keep_snapshots.value_or(1) < 1)
    Fail(kInvalid, "at least one snapshot must be kept");
  Table table = catalog.LoadTable(name);
  catalog.CheckWritable(table);
  if (!OwnsFiles(table)) {
    table.runtime->Warn(
        Format("{}, so no snapshot expires and no file is deleted", WhyShared(table)));
  } else if (CatalogManagesFiles(table)) {
    table.runtime->Warn("the catalog keeps the table's files to itself, so no file is deleted");
  } else if (options.orphan_age_ms.value_or(kOrphanAgeMs) < kDayMs) {
    table.runtime->Warn(
        "an orphan age under a day can hit the files of a writer that is still running");
  }
  if (!options.dry_run) return Run(catalog, table, options);
  return RetryOnNewest(catalog, table, [&] { return DryRun(catalog, table, options); });
}

void MaintainAll(Catalog& catalog, const Namespace& root, const MaintainOptions& options,
                 const TakeRows& report) {
  Fields columns = {{.id = 1, .name = "table", .type = Primitive(kString)}};
  std::vector<Batch> batches;
  Strings failed;
  const auto attempt = [&](const std::string& what, const std::function<void()>& work) {
    try {
      work();
    } catch (const Error& error) {
      if (error.kind() == kInterrupted) throw;
      catalog.environment().runtime->Warn(Format("'{}' is passed over: {}", what, error.what()));
      failed.push_back(what);
    }
  };
  const auto maintain = [&](const TableName& name) {
    const TypedRows rows = Maintain(catalog, name, options);
    if (columns.size() == 1) std::ranges::copy(rows.columns, std::back_inserter(columns));
    while (std::optional<Batch> batch = rows.next()) {
      batch->columns.insert(
          batch->columns.begin(),
          columns::Repeat(columns::ColumnOf(name.ToString(), columns[0].type), batch->rows));
      batches.push_back(std::move(*batch));
    }
  };
  catalog.CheckExists();
  const std::vector<Namespace> spaces = catalog.NamespacesFrom(root);
  if (spaces.empty()) Fail(kInvalid, "the catalog is empty; is it the right one?");
  for (const Namespace& space : spaces) {
    attempt(Join(space, "."), [&] {
      for (const std::string& table : catalog.ListTables(space))
        attempt(TableName{space, table}.ToString(), [&] { maintain({space, table}); });
    });
  }
  report({columns, columns::StreamOf(std::move(batches))});
  if (!failed.empty()) Fail(kInvalid, "not maintained: {}", Join(failed, ", "));
}

std::string MaintenanceAdvice(const Table& table) {
  constexpr int kFewestToMention = 5;
  const CurrentFiles files = CurrentFilesOf(table);
  const CompactionPlan plan(table, files);
  size_t small = 0;
  for (const auto& group : plan.groups) small += group.size();
  const Expired expired(table, {}, table.runtime->NowMs());
  Strings reasons;
  if (small + 1 >= plan.groups.size() + kFewestToMention)
    reasons.push_back(Format("{} files to compact", small));
  if (!plan.dangling_deletes.empty())
    reasons.push_back(Format("{} delete files to apply", plan.dangling_deletes.size()));
  if (plan.merges_manifests)
    reasons.push_back(Format("{} manifests to merge", files.manifests.size()));
  if (OwnsFiles(table) && !expired.snapshots.empty())
    reasons.push_back(Format("{} snapshots to expire", expired.snapshots.size()));
  return reasons.empty() ? "" : Format("run calve maintain: {}", Join(reasons, ", "));
}

int64_t ParseAge(std::string_view text, std::string_view what) {
  static const std::map<std::string, int64_t> kUnits = {
      {"s", 1000}, {"m", 60'000}, {"h", 3'600'000}, {"d", kDayMs}};
  const std::string_view age = Trim(text);
  const size_t digits = std::min(age.find_first_not_of("0123456789."), age.size());
  const std::optional<double> count = ParseNumber<double>(age.substr(0, digits));
  const auto unit = kUnits.find(Lower(Trim(age.substr(digits))));
  // Some would mean months by a capital M.
  if (!count || unit == kUnits.end() || age.ends_with('M'))
    Fail(kUsage, "{} takes a number with s, m, h or d, such as 5d, not '{}'", what, text);
  return static_cast<int64_t>(std::min(*count * static_cast<double>(unit->second), 1e18));
}

}  // namespace calve::maintain
