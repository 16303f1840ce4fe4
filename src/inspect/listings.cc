#include <algorithm>
#include <set>

#include "base/threads/threads.h"
#include "catalog/recent_writes.h"
#include "inspect/inspect.h"
#include "table/read/manifests.h"

namespace calve::inspect {
namespace {

using enum TypeId;
using columns::Cell;

Cell TextOrNull(const std::string& text) { return text.empty() ? Cell() : Cell(text); }

std::optional<int64_t> CountIn(const Properties& summary, std::string_view key) {
  return ParseNumber<int64_t>(GetText(summary, key));
}

// Some engines take a store's keys from a table's properties.
bool IsSecret(const std::string& key) {
  const Strings words = {"account-key", "connection-string", "credential", "password",
                         "secret",      "sse.key",           "token"};
  return std::ranges::any_of(
      words, [&](const std::string& word) { return Lower(key).find(word) != std::string::npos; });
}

// The entries of the snapshot log that return to a snapshot that main has had before.
std::vector<SnapshotLogEntry> RollbacksOf(const TableMetadata& table) {
  std::vector<SnapshotLogEntry> rollbacks;
  std::set<int64_t> seen;
  std::map<int64_t, std::optional<int64_t>> parents;
  for (const SnapshotPtr& snapshot : table.snapshots) parents[snapshot->id] = snapshot->parent_id;
  std::optional<int64_t> before;
  for (const SnapshotLogEntry& entry : table.snapshot_log) {
    if (seen.contains(entry.snapshot_id) && entry.snapshot_id != before) rollbacks.push_back(entry);
    before = entry.snapshot_id;
    // The log leaves out the snapshots within a transaction, and those of a branch.
    for (auto id = before; id && seen.insert(*id).second;) id = parents[*id];
  }
  return rollbacks;
}

}  // namespace

std::string PartitionText(const DataFile& file, const TableMetadata& table) {
  const PartitionSpec& spec = table.SpecById(file.spec_id);
  const Fields types = table.PartitionType(spec);
  Strings parts;
  for (size_t i = 0; i < types.size(); ++i)
    parts.push_back(types[i].name + "=" +
                    spec.fields[i].transform.ToText(file.partition[i], types[i].type));
  return Join(parts, "/");
}

// A summary's total includes the rows that delete files hide.
std::string LiveRowsOf(const Table& table, const Properties& summary) {
  if (CountIn(summary, "total-delete-files") == 0 && summary.contains("total-records"))
    return summary.at("total-records");
  try {
    return std::to_string(table::Scan(table, {}).Count());
  } catch (const Error& error) {
    if (error.kind() == kInterrupted) throw;
    table.runtime->Warn(Format("the rows cannot be counted: {}", error.what()));
    return "";
  }
}

// Older engines leave no name, but other entries give them away.
std::string WriterOf(const Properties& summary) {
  std::string name = GetText(summary, "engine-name");
  for (const auto& [key, engine] : {std::pair{"spark.app.id", "spark"},
                                    {"flink.job-id", "flink"},
                                    {"trino_query_id", "trino"}}) {
    if (name.empty() && summary.contains(key)) name = engine;
  }
  return std::string(Trim(name + " " + GetText(summary, "engine-version")));
}

Properties ShownProperties(const Properties& properties) {
  Properties shown;
  for (const auto& [key, value] : properties) {
    if (key != catalog::kRecentWritesProperty) shown[key] = IsSecret(key) ? "(hidden)" : value;
  }
  return shown;
}

TypedRows ListCatalog(Catalog& catalog, const Namespace& root) {
  RowsBuilder rows{{"namespace", kString}, {"table", kString}};
  for (const Namespace& space : catalog.NamespacesFrom(root)) {
    const Strings tables = catalog.ListTables(space);
    if (tables.empty()) rows.Add({Join(space, "."), Cell()});
    for (const std::string& table : tables) rows.Add({Join(space, "."), table});
  }
  return rows.Finish();
}

TypedRows ListCatalogInDetail(Catalog& catalog, const Namespace& root,
                              const std::function<std::string(const Table&)>& advise) {
  std::vector<TableName> names;
  for (const Namespace& space : catalog.NamespacesFrom(root)) {
    const Strings tables = catalog.ListTables(space);
    if (tables.empty()) names.push_back({space, ""});
    for (const std::string& table : tables) names.push_back({space, table});
  }
  const auto details = [&](const TableName& name) -> columns::Cells {
    const Table table = catalog.LoadTable(name);
    const Snapshot* snapshot = table.metadata->CurrentSnapshot();
    if (snapshot == nullptr) return {0, 0};
    const Properties summary = snapshot->Summary();
    const std::string advice = advise(table);
    return {ParseNumber<int64_t>(LiveRowsOf(table, summary)),
            ParseNumber<int64_t>(GetText(summary, "total-files-size")),
            TimeOf(snapshot->timestamp_ms), advice.empty() ? Cell() : Cell(advice)};
  };
  constexpr int kThreads = 8;
  std::vector<columns::Cells> cells(names.size());
  ConcurrentFor(names.size(), kThreads, [&](size_t i) {
    try {
      if (!names[i].name.empty()) cells[i] = details(names[i]);
    } catch (const Error& error) {
      // One damaged or forbidden table must not hide the others.
      if (error.kind() == kInterrupted) throw;
      cells[i] = {Cell(), Cell(), Cell(), std::string(error.what())};
    }
  });
  RowsBuilder rows{{"namespace", kString}, {"table", kString},           {"rows", kLong},
                   {"bytes", kLong},       {"last_write", kTimestampTz}, {"needs", kString}};
  for (size_t i = 0; i < names.size(); ++i) {
    const auto& [space, name] = names[i];
    cells[i].insert(cells[i].begin(), {Join(space, "."), name.empty() ? Cell() : Cell(name)});
    rows.Add(std::move(cells[i]));
  }
  return rows.Finish();
}

TypedRows DescribeTable(const Table& table, const std::string& advice) {
  const TableMetadata& metadata = *table.metadata;
  const Fields& columns = metadata.CurrentSchema().fields;
  RowsBuilder rows{{"section", kString}, {"name", kString}, {"value", kString}};
  const auto add = [&](const std::string& section, const std::string& name,
                       const std::string& value) {
    if (!value.empty()) rows.Add({section, name, value});
  };
  for (const Field& column : columns) {
    add("column", column.name,
        ToString(column.type) + (column.required ? " not null" : "") +
            (column.doc.empty() ? "" : " -- " + column.doc));
  }
  if (const Snapshot* snapshot = metadata.CurrentSnapshot()) {
    const Properties summary = snapshot->Summary();
    add("snapshot", "records", LiveRowsOf(table, summary));
    add("snapshot", "bytes", GetText(summary, "total-files-size"));
    add("snapshot", "data files", GetText(summary, "total-data-files"));
    add("snapshot", "delete files", GetText(summary, "total-delete-files"));
    add("snapshot", "committed at",
        ToText(TimeOf(snapshot->timestamp_ms), Primitive(kTimestampTz)));
    add("snapshot", "id", std::to_string(snapshot->id));
  }
  add("table", "partitioned by", ToString(metadata.DefaultSpec(), columns));
  add("table", "sorted by", ToString(metadata.DefaultOrder(), columns));
  add("table", "location", metadata.location);
  add("table", "metadata", table.metadata_location);
  add("table", "uuid", metadata.uuid);
  add("table", "format version", std::to_string(metadata.format_version));
  add("table", "snapshots", std::to_string(metadata.snapshots.size()));
  add("table", "needs", advice);
  for (const bool branches : {true, false}) {
    for (const auto& [name, ref] : metadata.refs) {
      if (ref.is_branch == branches)
        add(branches ? "branch" : "tag", name, std::to_string(ref.snapshot_id));
    }
  }
  for (const auto& [key, value] : ShownProperties(metadata.properties)) add("property", key, value);
  return rows.Finish();
}

// Snapshot ids are text, as they are too large for the numbers of JSON readers and spreadsheets.
TypedRows ListHistory(const Table& table) {
  const TableMetadata& metadata = *table.metadata;
  RowsBuilder rows{
      {"snapshot_id", kString},       {"parent_id", kString},   {"sequence_number", kLong},
      {"committed_at", kTimestampTz}, {"operation", kString},   {"added_records", kLong},
      {"deleted_records", kLong},     {"total_records", kLong}, {"refs", kString},
      {"write_key", kString},         {"writer", kString}};
  const std::vector<SnapshotLogEntry> rollbacks = RollbacksOf(metadata);
  auto rollback = rollbacks.begin();
  const auto add_rollbacks_before = [&](int64_t timestamp_ms) {
    for (; rollback != rollbacks.end() && rollback->timestamp_ms < timestamp_ms; ++rollback) {
      rows.Add({std::to_string(rollback->snapshot_id), Cell(), Cell(),
                TimeOf(rollback->timestamp_ms), std::string("rollback")});
    }
  };
  for (const SnapshotPtr& snapshot : metadata.SnapshotsInOrder()) {
    add_rollbacks_before(snapshot->timestamp_ms);
    const Properties summary = snapshot->Summary();
    Strings refs;
    for (const auto& [name, ref] : metadata.refs) {
      if (ref.snapshot_id == snapshot->id) refs.push_back(name);
    }
    rows.Add({std::to_string(snapshot->id),
              snapshot->parent_id ? std::to_string(*snapshot->parent_id) : Cell(),
              snapshot->sequence_number, TimeOf(snapshot->timestamp_ms),
              TextOrNull(GetText(summary, "operation")), CountIn(summary, "added-records"),
              CountIn(summary, "deleted-records"), CountIn(summary, "total-records"),
              TextOrNull(Join(refs, ",")), TextOrNull(snapshot->write_key),
              TextOrNull(WriterOf(summary))});
  }
  add_rollbacks_before(INT64_MAX);
  return rows.Finish();
}

TypedRows ListFiles(const table::Scan& scan) {
  constexpr std::array<const char*, 3> kContents = {"data", "position deletes", "equality deletes"};
  RowsBuilder rows{{"content", kString},    {"file_format", kString},      {"partition", kString},
                   {"record_count", kLong}, {"file_size_in_bytes", kLong}, {"file_path", kString}};
  const auto add = [&](const DataFile& file) {
    const std::string content =
        file.IsDeletionVector() ? "deletion vector" : kContents[static_cast<int>(file.content)];
    rows.Add({content, Lower(file.format), TextOrNull(PartitionText(file, *scan.table().metadata)),
              file.rows, table::StoredBytesOf(file), file.path});
  };
  std::set<std::shared_ptr<const DataFile>> listed;
  for (const table::TaskStream tasks = scan.Plan(); const auto task = tasks();) {
    add(task->file);
    for (const auto& deletes : task->deletes) {
      if (listed.insert(deletes).second) add(*deletes);
    }
  }
  return rows.Finish();
}

}  // namespace calve::inspect
