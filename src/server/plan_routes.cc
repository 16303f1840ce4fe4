#include <algorithm>

#include "format/schema/schema_json.h"
#include "server/routes.h"

// Scan planning. The filter only chooses files: each task gets it back whole as its residual, so
// the client decides by its own rules which rows match.
namespace calve::server {
namespace {

constexpr size_t kTasksPerPage = 2000;
constexpr size_t kFilterBytesPerPage = 8 * kMiB;

void AddStats(const DataFile& file, const std::vector<int>& ids, Json& json) {
  for (const int id : ids) {
    const ColumnStats* stats = file.StatsOf(id);
    if (stats == nullptr) continue;
    const auto add = [&](const char* name, const auto& value) {
      json[name]["keys"].push_back(id);
      json[name]["values"].push_back(value);
    };
    if (stats->bytes) add("column-sizes", *stats->bytes);
    if (stats->values) add("value-counts", *stats->values);
    if (stats->nulls) add("null-value-counts", *stats->nulls);
    if (stats->nans) add("nan-value-counts", *stats->nans);
    // Java reads a bound as its bytes in hex, whatever the column's type.
    if (stats->lower) add("lower-bounds", ToHex(*stats->lower));
    if (stats->upper) add("upper-bounds", ToHex(*stats->upper));
  }
}

// Writes the protocol's ScanTasks.
class PageWriter {
 public:
  PageWriter(const TableMetadata& table, const Json& plan, bool is_for_pyiceberg)
      : table_(table),
        filter_(plan.at("filter")),
        stats_ids_(plan.at("stats-ids")),
        is_for_pyiceberg_(is_for_pyiceberg) {}

  void Add(const table::ScanTask& task) {
    Json json = {{"data-file", ToJson(task.file)}, {"residual-filter", filter_}};
    AddStats(task.file, stats_ids_, json["data-file"]);
    for (const auto& file : task.deletes) {
      const auto [entry, is_new] = positions_.emplace(file, positions_.size());
      if (is_new) page["delete-files"].push_back(ToJson(*file));
      json["delete-file-references"].push_back(entry->second);
    }
    page["file-scan-tasks"].push_back(std::move(json));
  }

  Json page = {{"file-scan-tasks", Json::array()}};

 private:
  // PyIceberg 0.12 refuses a null here, and takes text for a date or decimal as it is, which then
  // matches no filter. It needs the values only for a column that a file lacks, and fails without.
  Json PartitionOf(const DataFile& file) {
    if (!types_.contains(file.spec_id))
      types_[file.spec_id] = table_.PartitionType(table_.SpecById(file.spec_id));
    Json values = Json::array();
    for (const Field& field : types_[file.spec_id]) {
      const Value& value = file.partition.at(values.size());
      const auto* count = is_for_pyiceberg_ && field.type.id != TypeId::kDecimal
                              ? std::get_if<int64_t>(&value)
                              : nullptr;
      Json json = count != nullptr ? Json(*count) : format::ToJson(value, field.type);
      if (is_for_pyiceberg_ &&
          (json.is_null() || (json.is_string() && field.type.id != TypeId::kString)))
        return Json::array();
      values.push_back(std::move(json));
    }
    return values;
  }

  Json ToJson(const DataFile& file) {
    constexpr std::array<const char*, 3> kContents = {"data", "position-deletes",
                                                      "equality-deletes"};
    Json json = {{"spec-id", file.spec_id},
                 {"content", kContents.at(static_cast<size_t>(file.content))},
                 {"file-path", file.path},
                 {"file-format", Lower(file.format)},
                 {"partition", PartitionOf(file)},
                 {"file-size-in-bytes", file.bytes},
                 {"record-count", file.rows}};
    const auto add = [&](const char* name, const auto& maybe) {
      if (maybe) json[name] = *maybe;
    };
    add("sort-order-id", file.sort_order_id);
    add("first-row-id", file.first_row_id);
    add("referenced-data-file", file.referenced_data_file);
    add("content-offset", file.content_offset);
    add("content-size-in-bytes", file.content_size);
    if (file.key_metadata) json["key-metadata"] = ToHex(*file.key_metadata);
    if (!file.split_offsets.empty()) json["split-offsets"] = file.split_offsets;
    if (!file.equality_ids.empty()) json["equality-ids"] = file.equality_ids;
    return json;
  }

  const TableMetadata& table_;
  const Json& filter_;
  const std::vector<int> stats_ids_;
  const bool is_for_pyiceberg_;
  std::map<int, Fields> types_;
  std::map<std::shared_ptr<const DataFile>, size_t> positions_;
};

const Snapshot& RequireSnapshot(const TableMetadata& table, int64_t id) {
  const Snapshot* snapshot = table.FindSnapshot(id);
  if (snapshot == nullptr) Fail(kInvalid, "the table has no snapshot {}, or it has expired", id);
  return *snapshot;
}

// Returns the snapshots after `start` up to `end`, oldest first.
std::vector<const Snapshot*> SnapshotsAfter(const TableMetadata& table, int64_t start,
                                            const Snapshot& end) {
  std::vector<const Snapshot*> snapshots;
  if (end.id == start) return snapshots;
  for (const Snapshot* snapshot : table.Ancestry(&end)) {
    snapshots.push_back(snapshot);
    if (snapshot->parent_id == start) return {snapshots.rbegin(), snapshots.rend()};
  }
  Fail(kInvalid, "snapshot {} is no ancestor of snapshot {}", start, end.id);
}

// Fixes the snapshot and binds the names, so that later commits cannot change the plan.
Json PlanOf(const Json& request, const TableMetadata& table) {
  const auto chosen = Optional<int64_t>(request, "snapshot-id");
  const auto start = Optional<int64_t>(request, "start-snapshot-id");
  const auto end = Optional<int64_t>(request, "end-snapshot-id");
  if (start.has_value() != end.has_value() || (chosen && end))
    Fail(kInvalid, "give either snapshot-id, or both start-snapshot-id and end-snapshot-id");
  const Snapshot* snapshot = chosen || end
                                 ? &RequireSnapshot(table, chosen.value_or(end.value_or(0)))
                                 : table.CurrentSnapshot();
  if (start) SnapshotsAfter(table, *start, *snapshot);
  const bool is_past =
      snapshot != nullptr && Optional<bool>(request, "use-snapshot-schema").value_or(false);
  const Fields& columns =
      table
          .SchemaById(is_past ? snapshot->schema_id.value_or(table.current_schema_id)
                              : table.current_schema_id)
          .fields;
  const bool case_sensitive = Optional<bool>(request, "case-sensitive").value_or(true);
  const Json filter = Find(request, "filter") != nullptr ? request.at("filter") : Json(true);
  Json plan = {
      {"table", table.uuid},
      {"filter", filter},
      {"bound", expr::ToJson(expr::InclusiveFromRestFilter(filter, columns, case_sensitive))},
      {"stats-ids", Json::array()}};
  if (snapshot != nullptr) plan["snapshot"] = snapshot->id;
  if (start) plan["start"] = *start;
  for (const std::string name : Items(request, "stats-fields"))
    plan["stats-ids"].push_back(ResolveColumn(columns, name, case_sensitive).id);
  return plan;
}

table::TaskStream TasksOf(const Table& table, const Json& plan) {
  if (!plan.contains("snapshot")) return table::StreamOf({});
  const Snapshot& snapshot = RequireSnapshot(*table.metadata, plan.at("snapshot"));
  const Expr filter = expr::ExprFromJson(plan.at("bound"));
  if (!plan.contains("start")) return table::PlanScan(table, snapshot, filter);
  return table::PlanAppends(table, SnapshotsAfter(*table.metadata, plan.at("start"), snapshot),
                            filter);
}

// A page's token is the plan's id and the offset of its first task.
Json PageOf(const Call& call, const Table& table, const Json& plan, const std::string& id,
            int64_t offset) {
  if (table.restrictions.planner)
    Fail(kUnsupported, "the catalog behind this server plans this table's scans itself");
  const auto cursor = call.context.plans.CursorOf(id);
  const std::scoped_lock lock(cursor->mutex);
  // If a step fails, the cursor is left without tasks, and the next request starts again.
  table::TaskStream tasks = std::exchange(cursor->tasks, nullptr);
  if (!tasks || cursor->offset > offset) {
    tasks = TasksOf(call.Confined(table), plan);
    cursor->next = tasks();
    cursor->offset = 0;
  }
  const size_t size = std::clamp<size_t>(
      kFilterBytesPerPage / SerializeJson(plan.at("filter")).size(), 1, kTasksPerPage);
  PageWriter writer(*table.metadata, plan, IsFromPyIceberg(call));
  for (; cursor->next && std::cmp_less(cursor->offset - offset, size); ++cursor->offset) {
    if (cursor->offset >= offset) writer.Add(*cursor->next);
    cursor->next = tasks();
  }
  if (cursor->next) {
    writer.page["plan-tasks"] = Json::array({Format("{}/{}", id, cursor->offset)});
    cursor->tasks = std::move(tasks);
  }
  return std::move(writer.page);
}

Json RequirePlan(const Call& call, const Table& table, const std::string& id, const char* refusal) {
  std::optional<Json> plan = call.context.plans.Find(id);
  if (!plan || plan->at("table") != table.metadata->uuid)
    throw net::Refusal(404, refusal, "the table has no such plan; it may be cancelled or expired");
  return std::move(*plan);
}

Json FirstPage(const Call& call, const Table& table, const Json& plan, const std::string& id) {
  Json page = PageOf(call, table, plan, id, 0);
  page["status"] = "completed";
  return page;
}

}  // namespace

net::ServerReply PlanScan(Call& call) {
  const Table table = call.RequireTable(call.name);
  const Json plan = FromClient([&] { return PlanOf(call.body, *table.metadata); });
  const std::string id = call.context.plans.Add(plan);
  Json page = FirstPage(call, table, plan, id);
  page["plan-id"] = id;
  return JsonReply(page);
}

net::ServerReply LoadPlan(Call& call) {
  const Table table = call.RequireTable(call.name);
  return JsonReply(
      FirstPage(call, table, RequirePlan(call, table, call.id, "NoSuchPlanIdException"), call.id));
}

net::ServerReply CancelPlan(Call& call) {
  RequirePlan(call, call.RequireTable(call.name), call.id, "NoSuchPlanIdException");
  call.context.plans.Remove(call.id);
  return NoContent();
}

net::ServerReply FetchTasks(Call& call) {
  const Table table = call.RequireTable(call.name);
  const Strings token = Split(call.body.at("plan-task").get<std::string>(), '/');
  const int64_t offset = ParseNumber<int64_t>(token.back()).value_or(0);
  const std::string id = token.size() == 2 && offset > 0 ? token[0] : "";
  return JsonReply(
      PageOf(call, table, RequirePlan(call, table, id, "NoSuchPlanTaskException"), id, offset));
}

}  // namespace calve::server
