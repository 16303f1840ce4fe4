#include "inspect/reports.h"

#include <algorithm>
#include <set>
#include "catalog/recent_writes.h"

#include "table/read/manifests.h"

namespace calve::inspect {
namespace {

using enum TypeId;

Value TextOrNull(const std::string& text) { return text.empty() ? Value{} : text; }

Value CountIn(const Properties& summary, std::string_view key) {
  const auto count = ParseNumber<int64_t>(GetText(summary, key));
  return count ? *count : Value{};
}

Value CommitTime(const Snapshot& snapshot) {
  return FromInteger(Int128{snapshot.timestamp_ms} * 1000, Primitive(kTimestampTz));
}

Value PartitionText(const DataFile& file, const TableMetadata& table) {
  const PartitionSpec& spec = table.SpecById(file.spec_id);
  const Fields types = table.PartitionType(spec);
  Strings parts;
  for (size_t i = 0; i < types.size(); ++i)
    parts.push_back(types[i].name + "=" +
                    spec.fields[i].transform.ToText(file.partition[i], types[i].type));
  return TextOrNull(Join(parts, "/"));
}

// Some engines take a store's keys from a table's properties.
bool IsSecret(const std::string& key) {
  const Strings words = {"account-key", "connection-string", "credential", "password",
                         "secret",      "sse.key",           "token"};
  return std::ranges::any_of(
      words, [&](const std::string& word) { return Lower(key).find(word) != std::string::npos; });
}

}  // namespace

columns::TypedRows ListCatalog(Catalog& catalog, const Namespace& root) {
  std::vector<Values> rows;
  for (const Namespace& space : catalog.NamespacesFrom(root)) {
    const Strings tables = catalog.ListTables(space);
    if (tables.empty()) rows.push_back({Join(space, "."), {}});
    for (const std::string& table : tables) rows.push_back({Join(space, "."), table});
  }
  return columns::RowsOf(columns::ColumnsOf({{"namespace", kString}, {"table", kString}}),
                         std::move(rows));
}

columns::TypedRows DescribeTable(const Table& table, const std::string& advice) {
  const TableMetadata& metadata = *table.metadata;
  const Fields& columns = metadata.CurrentSchema().fields;
  std::vector<Values> rows;
  const auto add = [&](const std::string& section, const std::string& name,
                       const std::string& value) {
    if (!value.empty()) rows.push_back({section, name, value});
  };
  for (const Field& column : columns) {
    add("column", column.name,
        ToString(column.type) + (column.required ? " not null" : "") +
            (column.doc.empty() ? "" : " -- " + column.doc));
  }
  add("table", "partitioned by", ToString(metadata.DefaultSpec(), columns));
  add("table", "sorted by", ToString(metadata.DefaultOrder(), columns));
  add("table", "location", metadata.location);
  add("table", "metadata", table.metadata_location);
  add("table", "uuid", metadata.uuid);
  add("table", "format version", std::to_string(metadata.format_version));
  add("table", "snapshots", std::to_string(metadata.snapshots.size()));
  if (const Snapshot* snapshot = metadata.CurrentSnapshot()) {
    const Properties summary = snapshot->Summary();
    add("snapshot", "id", std::to_string(snapshot->id));
    add("snapshot", "committed at", ToText(CommitTime(*snapshot), Primitive(kTimestampTz)));
    add("snapshot", "records", GetText(summary, "total-records"));
    add("snapshot", "data files", GetText(summary, "total-data-files"));
    add("snapshot", "delete files", GetText(summary, "total-delete-files"));
    add("snapshot", "bytes", GetText(summary, "total-files-size"));
  }
  for (const auto& [name, ref] : metadata.refs)
    add(ref.is_branch ? "branch" : "tag", name, std::to_string(ref.snapshot_id));
  for (const auto& [key, value] : metadata.properties) {
    if (key != catalog::kRecentWritesProperty)
      add("property", key, IsSecret(key) ? "(hidden)" : value);
  }
  add("table", "needs", advice);
  return columns::RowsOf(
      columns::ColumnsOf({{"section", kString}, {"name", kString}, {"value", kString}}),
      std::move(rows));
}

// Snapshot ids are text, as they are too large for the numbers of JSON readers and spreadsheets.
columns::TypedRows ListSnapshots(const Table& table) {
  const std::vector<SnapshotPtr> snapshots = table.metadata->SnapshotsInOrder();
  std::vector<Values> rows;
  for (const SnapshotPtr& snapshot : snapshots) {
    const Properties summary = snapshot->Summary();
    Strings refs;
    for (const auto& [name, ref] : table.metadata->refs) {
      if (ref.snapshot_id == snapshot->id) refs.push_back(name);
    }
    rows.push_back({std::to_string(snapshot->id),
                    snapshot->parent_id ? std::to_string(*snapshot->parent_id) : Value{},
                    snapshot->sequence_number, CommitTime(*snapshot),
                    TextOrNull(GetText(summary, "operation")), CountIn(summary, "added-records"),
                    CountIn(summary, "deleted-records"), CountIn(summary, "total-records"),
                    TextOrNull(Join(refs, ",")), TextOrNull(snapshot->write_key)});
  }
  return columns::RowsOf(columns::ColumnsOf({{"snapshot_id", kString},
                                             {"parent_id", kString},
                                             {"sequence_number", kLong},
                                             {"committed_at", kTimestampTz},
                                             {"operation", kString},
                                             {"added_records", kLong},
                                             {"deleted_records", kLong},
                                             {"total_records", kLong},
                                             {"refs", kString},
                                             {"write_key", kString}}),
                         std::move(rows));
}

columns::TypedRows ListFiles(const table::Scan& scan) {
  constexpr std::array<const char*, 3> kContents = {"data", "position deletes", "equality deletes"};
  std::vector<Values> rows;
  const auto add = [&](const DataFile& file) {
    rows.push_back(
        {std::string(file.IsDeletionVector() ? "deletion vector"
                                             : kContents[static_cast<int>(file.content)]),
         Lower(file.format), PartitionText(file, *scan.table().metadata), file.rows,
         table::StoredBytesOf(file), file.path});
  };
  std::set<std::shared_ptr<const DataFile>> listed;
  const table::TaskStream tasks = scan.Plan();
  while (const std::optional<table::ScanTask> task = tasks()) {
    add(task->file);
    for (const auto& deletes : task->deletes) {
      if (listed.insert(deletes).second) add(*deletes);
    }
  }
  return columns::RowsOf(columns::ColumnsOf({{"content", kString},
                                             {"file_format", kString},
                                             {"partition", kString},
                                             {"record_count", kLong},
                                             {"file_size_in_bytes", kLong},
                                             {"file_path", kString}}),
                         std::move(rows));
}

}  // namespace calve::inspect
