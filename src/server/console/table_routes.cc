#include <algorithm>
#include <bit>

#include "console/console.h"
#include "inspect/inspect.h"
#include "server/routes.h"
#include "table/read/manifests.h"

// What the console shows of one table. Snapshot ids are text, since JavaScript would round them.
namespace calve::server {
namespace {

constexpr size_t kMostRows = 1000;
constexpr size_t kCommitsPerPage = 100;
constexpr size_t kMostPoints = 500;
constexpr size_t kLargestPartitions = 30;

Json NumberIn(const Properties& summary, std::string_view key) {
  const auto number = ParseNumber<int64_t>(GetText(summary, key));
  return number ? Json(*number) : Json();
}

std::string KindOf(const Type& type) {
  const std::string whole = ToString(type);
  return type.IsNested() ? whole.substr(0, whole.find('<')) : whole;
}

void AddColumns(const Fields& fields, int depth, Json& out) {
  for (const Field& field : fields) {
    out.push_back({{"id", field.id},
                   {"depth", depth},
                   {"name", field.name},
                   {"type", KindOf(field.type)},
                   {"required", field.required},
                   {"doc", field.doc}});
    AddColumns(field.type.fields, depth + 1, out);
  }
}

Strings SchemaChanges(const Fields& before, const Fields& after) {
  std::map<int, std::pair<const Field*, std::string>> old;
  ForEachField(
      before, [&](const Field& field, const std::string& path) { old[field.id] = {&field, path}; });
  Strings changes;
  ForEachField(after, [&](const Field& field, const std::string& path) {
    const auto was = old.extract(field.id);
    if (!was) return changes.push_back(Format("added {} {}", path, KindOf(field.type)));
    const auto& [earlier, earlier_path] = was.mapped();
    if (earlier->name != field.name)
      changes.push_back(Format("renamed {} to {}", earlier_path, path));
    if (KindOf(earlier->type) != KindOf(field.type))
      changes.push_back(Format("made {} {}", path, KindOf(field.type)));
    if (earlier->required != field.required)
      changes.push_back(Format("made {} {}", path, field.required ? "required" : "optional"));
  });
  for (const auto& [id, was] : old) changes.push_back("dropped " + was.second);
  return changes;
}

Json RefsOf(const TableMetadata& table, std::optional<int64_t> only_at = std::nullopt) {
  Json refs = Json::array();
  for (const auto& [name, ref] : table.refs) {
    if (only_at.value_or(ref.snapshot_id) == ref.snapshot_id)
      refs.push_back({{"name", name},
                      {"isBranch", ref.is_branch},
                      {"snapshot", std::to_string(ref.snapshot_id)}});
  }
  return refs;
}

Json CommitJson(const TableMetadata& table, const Snapshot& snapshot) {
  const Properties summary = snapshot.Summary();
  const Snapshot* parent = snapshot.parent_id ? table.FindSnapshot(*snapshot.parent_id) : nullptr;
  const bool evolves = parent != nullptr && parent->schema_id && snapshot.schema_id &&
                       parent->schema_id != snapshot.schema_id;
  return {{"id", std::to_string(snapshot.id)},
          {"parent", parent != nullptr ? Json(std::to_string(parent->id)) : Json()},
          {"timeMs", snapshot.timestamp_ms},
          {"operation", GetText(summary, "operation")},
          {"writer", inspect::WriterOf(summary)},
          {"added", NumberIn(summary, "added-records")},
          {"deleted", NumberIn(summary, "deleted-records")},
          {"positionDeletes", NumberIn(summary, "added-position-deletes")},
          {"equalityDeletes", NumberIn(summary, "added-equality-deletes")},
          {"refs", RefsOf(table, snapshot.id)},
          {"schemaChanges", evolves ? SchemaChanges(table.SchemaById(*parent->schema_id).fields,
                                                    table.SchemaById(*snapshot.schema_id).fields)
                                    : Strings()}};
}

}  // namespace

Json ColumnsJson(const Fields& columns) {
  Json json = Json::array();
  AddColumns(columns, 0, json);
  return json;
}

net::ServerReply ShowTable(Call& call) {
  const Table table = call.RequireTable(call.name);
  const TableMetadata& metadata = *table.metadata;
  const Schema& schema = metadata.CurrentSchema();
  return JsonReply({{"columns", ColumnsJson(schema.fields)},
                    {"keyIds", schema.identifier_field_ids},
                    {"partitioning", ToString(metadata.DefaultSpec(), schema.fields)},
                    {"order", ToString(metadata.DefaultOrder(), schema.fields)},
                    {"location", metadata.location},
                    {"formatVersion", metadata.format_version},
                    {"snapshots", metadata.snapshots.size()},
                    {"refs", RefsOf(metadata)},
                    {"properties", inspect::ShownProperties(metadata.properties)}});
}

net::ServerReply ShowRows(Call& call) {
  const Properties& query = call.request.query;
  const size_t most =
      std::min(ParseNumber<size_t>(GetText(query, "limit")).value_or(100), kMostRows);
  const Table table = call.Confined(call.RequireTable(call.name));
  table::ScanOptions options{.case_sensitive = false, .limit = most + 1};
  if (const std::string filter = GetText(query, "filter"); !Trim(filter).empty())
    options.filter = expr::ParseFilter(filter);
  const std::string at = GetText(query, "at");
  // A ref may be named like a snapshot, and must not hide it.
  if (const auto id = ParseNumber<int64_t>(at);
      id && (table.metadata->FindSnapshot(*id) != nullptr || !table.metadata->refs.contains(at)))
    options.snapshot_id = id;
  else if (!at.empty())
    options.ref = at;
  const table::Scan scan(table, options);
  return JsonReply(console::ToJson({scan.columns(), scan.Read().next}, most));
}

net::ServerReply ShowHistory(Call& call) {
  const Table table = call.RequireTable(call.name);
  const std::vector<SnapshotPtr> all = table.metadata->SnapshotsInOrder();
  const size_t page =
      std::min(ParseNumber<size_t>(GetText(call.request.query, "page")).value_or(0), all.size());
  const size_t end = all.size() - std::min(page * kCommitsPerPage, all.size());
  const size_t begin = end - std::min(end, kCommitsPerPage);
  std::map<std::string, std::string> principals;
  // A snapshot has its writer's time, whose clock may be ahead.
  constexpr int64_t kSkewMs = 3'600'000;
  call.context.audit.ForEach(call.name, [&](const AuditRecord& record) {
    principals[record.snapshot_id] = record.principal;
    return begin < end && record.time_ms + kSkewMs >= all[begin]->timestamp_ms;
  });
  Json commits = Json::array();
  for (size_t i = end; i-- > begin;) {
    commits.push_back(CommitJson(*table.metadata, *all[i]));
    commits.back()["principal"] = principals[std::to_string(all[i]->id)];
  }
  return JsonReply({{"commits", commits}, {"more", begin > 0}});
}

net::ServerReply ShowGrowth(Call& call) {
  const Table table = call.RequireTable(call.name);
  const auto ancestry = table.metadata->Ancestry(table.metadata->CurrentSnapshot());
  Json points = Json::array();
  for (size_t i = ancestry.size(); i-- > 0;) {
    if (i % (1 + (ancestry.size() / kMostPoints)) != 0) continue;
    const Properties summary = ancestry[i]->Summary();
    points.push_back({{"timeMs", ancestry[i]->timestamp_ms},
                      {"rows", NumberIn(summary, "total-records")},
                      {"bytes", NumberIn(summary, "total-files-size")}});
  }
  return JsonReply(points);
}

net::ServerReply ShowFiles(Call& call) {
  const Table table = call.Confined(call.RequireTable(call.name));
  // The files under 64 KiB, then under four times that, and so on up to 1 GiB and beyond.
  std::array<int64_t, 9> sizes{};
  std::unordered_map<std::string, int64_t> partitions;
  int64_t with_deletes = 0;
  for (const table::TaskStream tasks = table::Scan(table, {}).Plan(); const auto task = tasks();) {
    const size_t bits = std::bit_width(static_cast<uint64_t>(task->file.bytes) >> 16);
    ++sizes.at(std::min((bits + 1) / 2, sizes.size() - 1));
    partitions[inspect::PartitionText(task->file, *table.metadata)] += task->file.bytes;
    with_deletes += task->deletes.empty() ? 0 : 1;
  }
  std::vector<std::pair<std::string, int64_t>> largest(partitions.begin(), partitions.end());
  std::ranges::sort(largest, [](const auto& a, const auto& b) {
    return std::tie(b.second, a.first) < std::tie(a.second, b.first);
  });
  Json json = {{"sizes", sizes},
               {"withDeletes", with_deletes},
               {"partitions", largest.size()},
               {"medianBytes", largest.empty() ? 0 : largest[largest.size() / 2].second},
               {"largest", Json::array()}};
  largest.resize(std::min(largest.size(), kLargestPartitions));
  for (const auto& [name, bytes] : largest)
    json["largest"].push_back({{"name", name}, {"bytes", bytes}});
  return JsonReply(json);
}

}  // namespace calve::server
