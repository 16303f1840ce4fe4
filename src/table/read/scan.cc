#include "table/read/scan.h"

#include <algorithm>
#include <atomic>
#include <ranges>

#include "base/time/calendar.h"
#include "catalog/recent_writes.h"
#include "table/define/refs.h"

namespace calve::table {
namespace {

// Returns the snapshots of an incremental scan that ends at `last`, oldest first.
std::vector<const Snapshot*> SnapshotsSince(const TableMetadata& table, const Snapshot* last,
                                            const ScanOptions& options) {
  std::vector<const Snapshot*> ancestry = table.Ancestry(last);
  if (const std::optional<int64_t> since = options.since_snapshot_id) {
    const auto first = std::ranges::find(ancestry, *since, &Snapshot::id);
    // The `since` snapshot may have expired, as long as no later one has.
    const bool is_parent =
        !ancestry.empty() && ancestry.back()->parent_id == since && !options.includes_since;
    if (first == ancestry.end() && !is_parent) {
      Fail(kInvalid, "snapshot {} is not a kept ancestor of the one that is read; {}", *since,
           WhyMissing(table));
    }
    ancestry.erase(first + (options.includes_since ? 1 : 0), ancestry.end());
  }
  std::ranges::reverse(ancestry);
  return ancestry;
}

// A table's own column hides a metadata column of its name.
Fields WithMetadataColumns(Fields columns) {
  const Strings names = NamesOf(columns);
  std::ranges::copy_if(MetadataColumns(), std::back_inserter(columns), [&](const Field& f) {
    return std::ranges::count(names, f.name) == 0 &&
           std::ranges::count(names, EscapeReserved(f.name)) == 0;
  });
  return columns;
}

// Resolves the selected columns. "*" means the first `own_columns`, and so no metadata column.
Fields Select(const Fields& visible, size_t own_columns, const ScanOptions& options) {
  std::vector<int> ids;
  for (const std::string& name : options.columns) {
    for (size_t i = 0; name == "*" && i < own_columns; ++i) ids.push_back(visible[i].id);
    if (name != "*") ids.push_back(ResolveColumn(visible, name, options.case_sensitive).id);
  }
  Fields columns = Project(visible, {ids.begin(), ids.end()});
  if (!options.in_given_order) return columns;
  std::map<int, size_t> positions;
  for (size_t i = 0; i < ids.size(); ++i) positions.emplace(ids[i], i);
  for (const Field& column : columns) {
    size_t& first = positions.emplace(column.id, ids.size()).first->second;
    ForEachField(column.type.fields, [&](const Field& inner, const std::string&) {
      if (positions.contains(inner.id)) first = std::min(first, positions.at(inner.id));
    });
  }
  std::ranges::stable_sort(columns, {},
                           [&](const Field& column) { return positions.at(column.id); });
  return columns;
}

BatchStream Limited(BatchStream rows, int64_t limit) {
  return [rows = std::move(rows), limit]() mutable -> std::optional<Batch> {
    std::optional<Batch> batch = limit > 0 ? rows() : std::nullopt;
    if (!batch) return std::nullopt;
    batch = batch->Slice(0, std::min(limit, batch->rows));
    limit -= batch->rows;
    if (limit == 0) rows = nullptr;
    return batch;
  };
}

}  // namespace

const Snapshot* ChooseSnapshot(const TableMetadata& table, const ScanOptions& options) {
  if (options.snapshot_id ? options.as_of_ms || options.ref : options.as_of_ms && options.ref)
    Fail(kInvalid, "choose a snapshot by only one of its id, a time and a ref");
  if (options.snapshot_id) return SnapshotById(table, *options.snapshot_id);
  if (options.as_of_ms) {
    for (const SnapshotLogEntry& entry : std::views::reverse(table.snapshot_log)) {
      if (entry.timestamp_ms <= *options.as_of_ms) return SnapshotById(table, entry.snapshot_id);
    }
    Fail(kInvalid, "the table has no snapshot as old as {}Z{}",
         FormatTimestamp(*options.as_of_ms, 1000),
         catalog::HidesHistory(table) ? Format("; {}", WhyMissing(table)) : "");
  }
  if (!options.ref || options.ref == kMainBranch) return table.CurrentSnapshot();
  if (const auto ref = table.refs.find(*options.ref); ref != table.refs.end())
    return SnapshotById(table, ref->second.snapshot_id);
  const auto names = std::views::keys(table.refs);
  Fail(kInvalid, "the table has no tag or branch '{}'{}", *options.ref,
       Suggestion(*options.ref, {names.begin(), names.end()}));
}

Scan::Scan(Table table, const ScanOptions& options)
    : table_(std::move(table)), limit_(options.limit) {
  const TableMetadata& metadata = *table_.metadata;
  if (limit_ && *limit_ < 0) Fail(kInvalid, "a limit cannot be negative");
  snapshot_ = ChooseSnapshot(metadata, options);
  const auto ref = metadata.refs.find(options.ref.value_or(""));
  if (options.only_appended) appends_ = SnapshotsSince(metadata, snapshot_, options);
  const bool is_time_travel = !appends_ && (options.snapshot_id || options.as_of_ms ||
                                            (ref != metadata.refs.end() && !ref->second.is_branch));
  schema_ = &metadata.SchemaById(
      (is_time_travel ? snapshot_->schema_id : std::nullopt).value_or(metadata.current_schema_id));

  const Fields visible = WithMetadataColumns(schema_->fields);
  columns_ = Select(visible, schema_->fields.size(), options);
  filter_ = expr::Bind(options.filter, visible, options.case_sensitive);

  const catalog::Restrictions& restrictions = table_.restrictions;
  if (appends_ && restrictions.hides_history && !options.since_snapshot_id)
    Fail(kUnsupported, "the catalog shows only the newest snapshot, so not what was appended");
  // A catalog's plan has no sequence numbers, and Java's server includes a range's first snapshot.
  const bool needs_manifests = appends_ || FindField(columns_, kLastUpdatedColumnId) != nullptr ||
                               expr::FieldIdsOf(filter_).contains(kLastUpdatedColumnId);
  if (restrictions.planner && needs_manifests) {
    Fail(kUnsupported, "the catalog plans the scans of '{}', and does not tell when rows came",
         table_.name.ToString());
  }
}

TaskStream Scan::Plan() const {
  if (snapshot_ == nullptr || filter_.op == expr::Op::kFalse) return StreamOf({});
  return appends_ ? PlanAppends(table_, *appends_, filter_) : PlanScan(table_, *snapshot_, filter_);
}

RowStream Scan::Read(int64_t read_ahead_bytes) const {
  // A small limit is usually met by the first batch.
  constexpr int64_t kSmallLimit = 100'000;
  const bool few = limit_ && *limit_ <= kSmallLimit && filter_.op == expr::Op::kTrue;
  RowStream rows = ReadTasks(table_, schema_->fields, columns_, Plan(), few ? 0 : read_ahead_bytes);
  if (limit_) rows.next = Limited(std::move(rows.next), *limit_);
  return rows;
}

int64_t Scan::Count() const {
  const int64_t limit = limit_.value_or(INT64_MAX);
  if (snapshot_ != nullptr && !appends_ && filter_.op == expr::Op::kTrue) {
    if (const auto rows = ListedRows(table_, *snapshot_)) return std::min(limit, *rows);
  }
  // A file with no residual and no deletes is counted from its manifest entry, without being read.
  const auto listed = std::make_shared<std::atomic<int64_t>>(0);
  const auto to_read = [tasks = Plan(), listed]() -> std::optional<ScanTask> {
    while (std::optional<ScanTask> task = tasks()) {
      if (task->residual.op != expr::Op::kTrue || !task->deletes.empty() || task->file.rows < 0)
        return task;
      *listed += task->file.rows;
    }
    return std::nullopt;
  };
  const RowStream rows = ReadTasks(table_, schema_->fields, {}, to_read);
  int64_t read = 0;
  for (std::optional<Batch> batch; read < limit && (batch = rows.next());) read += batch->rows;
  return std::min(limit, *listed + read);
}

}  // namespace calve::table
