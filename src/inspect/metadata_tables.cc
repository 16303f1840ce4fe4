#include <algorithm>
#include <set>

#include "base/json.h"
#include "inspect/inspect.h"
#include "table/read/manifests.h"

namespace calve::inspect {
namespace {

using columns::Cell, columns::Cells;
using Entries = std::vector<ManifestEntry>;

constexpr std::string_view kAll = "all_";

const Type kBool = Primitive(TypeId::kBoolean);
const Type kIntType = Primitive(TypeId::kInt);
const Type kLongType = Primitive(TypeId::kLong);
const Type kTimeType = Primitive(TypeId::kTimestampTz);
const Type kText = Primitive(TypeId::kString);
const Type kBytes = Primitive(TypeId::kBinary);

Field Required(std::string name, Type type) {
  return {.name = std::move(name), .type = std::move(type), .required = true};
}

Field Nullable(std::string name, Type type) {
  return {.name = std::move(name), .type = std::move(type)};
}

// Older Arrow libraries cannot convert a UUID within a struct, so it is shown as its bytes.
Type Shown(Type type) {
  for (Field& field : type.fields) {
    field.type = Shown(std::move(field.type));
    field.write_default.clear();  // A UUID's would not be one of a fixed.
  }
  if (type.id == TypeId::kUuid) type.id = TypeId::kFixed;
  return type;
}

Cell ListOrNull(const std::vector<int64_t>& numbers) {
  return numbers.empty() ? Cell() : Cell(Cells(numbers.begin(), numbers.end()));
}

TypedRows Snapshots(const TableMetadata& table) {
  RowsBuilder rows({Required("committed_at", kTimeType), Required("snapshot_id", kLongType),
                    Nullable("parent_id", kLongType), Nullable("operation", kText),
                    Required("manifest_list", kText), Nullable("summary", MapOf(kText, kText))});
  for (const SnapshotPtr& snapshot : table.snapshots) {
    const Properties summary = snapshot->Summary();
    Cells others;
    // In the order in which they were written, as PyIceberg shows them.
    auto source = nlohmann::ordered_json::parse(snapshot->source);
    for (const auto& entry : source["summary"].items()) {
      const std::string& key = entry.key();
      if (key != "operation" && summary.contains(key))
        others.insert(others.end(), {key, summary.at(key)});
    }
    // Like PyIceberg, take a summary without an operation for the one that promises least.
    rows.Add({TimeOf(snapshot->timestamp_ms), snapshot->id, snapshot->parent_id,
              summary.empty() ? Cell() : GetText(summary, "operation", "overwrite"),
              snapshot->manifest_list, summary.empty() ? Cell() : others});
  }
  return rows.Finish();
}

TypedRows History(const TableMetadata& table) {
  RowsBuilder rows({Required("made_current_at", kTimeType), Required("snapshot_id", kLongType),
                    Nullable("parent_id", kLongType), Required("is_current_ancestor", kBool)});
  std::map<int64_t, std::optional<int64_t>> parents;
  for (const SnapshotPtr& snapshot : table.snapshots) parents[snapshot->id] = snapshot->parent_id;
  std::set<int64_t> ancestors;
  for (const Snapshot* each : table.Ancestry(table.CurrentSnapshot())) ancestors.insert(each->id);
  for (const auto& [timestamp_ms, id] : table.snapshot_log)
    rows.Add({TimeOf(timestamp_ms), id, parents[id], ancestors.contains(id)});
  return rows.Finish();
}

TypedRows Refs(const TableMetadata& table) {
  RowsBuilder rows(
      {Required("name", kText), Required("type", kText), Required("snapshot_id", kLongType),
       Nullable("max_reference_age_in_ms", kLongType), Nullable("min_snapshots_to_keep", kIntType),
       Nullable("max_snapshot_age_in_ms", kLongType)});
  for (const auto& [name, ref] : table.refs) {
    rows.Add({name, std::string(ref.is_branch ? "BRANCH" : "TAG"), ref.snapshot_id,
              ref.max_ref_age_ms, ref.min_snapshots_to_keep, ref.max_snapshot_age_ms});
  }
  return rows.Finish();
}

TypedRows MetadataLogEntries(const TableMetadata& table, const std::string& newest_location) {
  RowsBuilder rows({Required("timestamp", kTimeType), Required("file", kText),
                    Nullable("latest_snapshot_id", kLongType),
                    Nullable("latest_schema_id", kIntType),
                    Nullable("latest_sequence_number", kLongType)});
  std::vector<MetadataLogEntry> log = table.metadata_log;
  log.push_back({table.last_updated_ms, newest_location});
  for (const auto& [timestamp_ms, location] : log) {
    std::optional<int64_t> id;
    for (const SnapshotLogEntry& entry : table.snapshot_log) {
      if (entry.timestamp_ms <= timestamp_ms) id = entry.snapshot_id;
    }
    Cells row = {TimeOf(timestamp_ms), location};
    if (const Snapshot* latest = id ? table.FindSnapshot(*id) : nullptr)
      row.insert(row.end(), {latest->id, latest->schema_id, latest->sequence_number});
    rows.Add(std::move(row));
  }
  return rows.Finish();
}

Cells PartitionSummaries(const ManifestFile& manifest, const TableMetadata& table) {
  const PartitionSpec& spec = table.SpecById(manifest.spec_id);
  const Fields tuple = table.PartitionType(spec);
  Cells summaries;
  for (size_t i = 0; i < std::min(tuple.size(), manifest.partitions.size()); ++i) {
    const auto text = [&](const std::optional<std::string>& bytes) {
      const Value value = bytes ? FromBytes(*bytes, tuple[i].type) : Value();
      return IsNull(value) ? Cell() : spec.fields[i].transform.ToText(value, tuple[i].type);
    };
    const auto& [contains_null, contains_nan, lower, upper] = manifest.partitions[i];
    summaries.emplace_back(Cells{contains_null, contains_nan, text(lower), text(upper)});
  }
  return summaries;
}

// A manifest, and the snapshot that lists it.
using Listed = std::vector<std::pair<ManifestFile, int64_t>>;

Listed ManifestsOf(const table::Scan& scan, bool of_all) {
  Listed listed;
  for (const SnapshotPtr& snapshot : scan.table().metadata->snapshots) {
    if (!of_all && snapshot.get() != scan.snapshot()) continue;
    for (ManifestFile& manifest : table::ReadManifestList(scan.table(), *snapshot))
      listed.emplace_back(std::move(manifest), snapshot->id);
  }
  return listed;
}

TypedRows Manifests(const table::Scan& scan, bool of_all) {
  Fields fields = {Required("content", kIntType), Required("path", kText),
                   Required("length", kLongType), Required("partition_spec_id", kIntType),
                   Required("added_snapshot_id", kLongType)};
  for (const char* content : {"data", "delete"}) {
    for (const char* status : {"added", "existing", "deleted"})
      fields.push_back(Required(Format("{}_{}_files_count", status, content), kIntType));
  }
  const Type summary = StructOf({Required("contains_null", kBool), Nullable("contains_nan", kBool),
                                 Nullable("lower_bound", kText), Nullable("upper_bound", kText)});
  fields.push_back(Required("partition_summaries", ListOf(summary)));
  if (of_all) fields.push_back(Required("reference_snapshot_id", kLongType));
  RowsBuilder rows(std::move(fields));
  for (const auto& [manifest, snapshot_id] : ManifestsOf(scan, of_all)) {
    Cells row = {int{manifest.holds_deletes}, manifest.path, manifest.bytes, manifest.spec_id,
                 manifest.added_snapshot_id};
    for (const bool of_deletes : {false, true}) {
      for (const auto& count : {manifest.added, manifest.existing, manifest.deleted})
        row.emplace_back(of_deletes == manifest.holds_deletes ? count.files.value_or(0) : 0);
    }
    row.emplace_back(PartitionSummaries(manifest, *scan.table().metadata));
    if (of_all) row.emplace_back(snapshot_id);
    rows.Add(std::move(row));
  }
  return rows.Finish();
}

// The entries of the data manifests, and then those of the delete manifests. `name` says which.
Entries EntriesOf(const table::Scan& scan, std::string_view name, bool of_all) {
  Listed manifests = ManifestsOf(scan, of_all);
  std::ranges::stable_sort(manifests, {}, [](const auto& m) { return m.first.holds_deletes; });
  Entries entries;
  std::set<std::string> read;
  for (const auto& [manifest, snapshot_id] : manifests) {
    if (name == (manifest.holds_deletes ? "data_files" : "delete_files")) continue;
    if (!read.insert(manifest.path).second) continue;
    table::ReadManifest(scan.table(), manifest, {.with_deleted = name == "entries"},
                        [&](ManifestEntry&& entry) { entries.push_back(std::move(entry)); });
  }
  return entries;
}

// One struct with the partition fields of several specs, in the order of their ids.
Type PartitionTypeOf(const std::vector<PartitionSpec>& specs, const TableMetadata& table) {
  std::map<int, Field> by_id;
  for (const PartitionSpec& spec : specs) {
    const Fields tuple = table.PartitionType(spec);
    for (size_t i = 0; i < tuple.size(); ++i) {
      const PartitionField& field = spec.fields[i];
      // Version 1 drops a field by making it void, but old files still have its values.
      const bool is_dropped = field.transform.kind == Transform::kVoid && by_id.contains(field.id);
      if (is_dropped || !tuple[i].type.IsScalar()) continue;
      by_id[field.id] = {.id = field.id, .name = field.name, .type = Shown(tuple[i].type)};
    }
  }
  Fields fields;
  for (auto& [id, field] : by_id) fields.push_back(std::move(field));
  return StructOf(std::move(fields));
}

Cells PartitionOf(const DataFile& file, const Type& type, const TableMetadata& table) {
  const std::vector<PartitionField>& own = table.SpecById(file.spec_id).fields;
  Cells values;
  for (const Field& field : type.fields) {
    const auto found = std::ranges::find(own, field.id, &PartitionField::id);
    values.push_back(found == own.end() ? Cell() : file.partition.at(found - own.begin()));
  }
  return values;
}

template <class T>
Cells MapByColumn(const DataFile& file, std::optional<T> ColumnStats::* member) {
  Cells map;
  for (const ColumnStats& stats : file.stats) {
    if (stats.*member) map.insert(map.end(), {stats.id, stats.*member});
  }
  return map;
}

Cells ReadableMetrics(const DataFile& file, const Field& column) {
  const ColumnStats* stats = file.StatsOf(column.id);
  if (stats == nullptr) return Cells(6);
  const auto bound = [&](const std::optional<std::string>& bytes) {
    return bytes && column.type.IsScalar() ? FromBytes(*bytes, column.type) : Value();
  };
  return {stats->bytes, stats->values,       stats->nulls,
          stats->nans,  bound(stats->lower), bound(stats->upper)};
}

// The columns that "files" and "entries" have for a file.
class FileColumns {
 public:
  explicit FileColumns(const TableMetadata& table) : table_(table) {
    std::erase_if(columns_, [](const Field& column) {
      return AnyType(column.type, [](const Type& type) { return type.id == TypeId::kForeign; });
    });
  }

  Fields Own() const {
    const Type counts = MapOf(kIntType, kLongType);
    const Type bounds = MapOf(kIntType, kBytes);
    return {Required("content", kIntType),
            Required("file_path", kText),
            Required("file_format", kText),
            Required("spec_id", kIntType),
            Required("partition", partition_),
            Required("record_count", kLongType),
            Required("file_size_in_bytes", kLongType),
            Nullable("column_sizes", counts),
            Nullable("value_counts", counts),
            Nullable("null_value_counts", counts),
            Nullable("nan_value_counts", counts),
            Nullable("lower_bounds", bounds),
            Nullable("upper_bounds", bounds),
            Nullable("key_metadata", kBytes),
            Nullable("split_offsets", ListOf(kLongType)),
            Nullable("equality_ids", ListOf(kIntType)),
            Nullable("sort_order_id", kIntType)};
  }

  Cells Own(const DataFile& file) const {
    return {static_cast<int>(file.content),
            file.path,
            file.format,
            file.spec_id,
            PartitionOf(file, partition_, table_),
            file.rows,
            file.bytes,
            MapByColumn(file, &ColumnStats::bytes),
            MapByColumn(file, &ColumnStats::values),
            MapByColumn(file, &ColumnStats::nulls),
            MapByColumn(file, &ColumnStats::nans),
            MapByColumn(file, &ColumnStats::lower),
            MapByColumn(file, &ColumnStats::upper),
            file.key_metadata,
            ListOrNull(file.split_offsets),
            ListOrNull(file.equality_ids),
            file.sort_order_id};
  }

  Field Readable() const {
    Fields metrics;
    for (const Field& column : columns_) {
      metrics.push_back(Required(
          column.name,
          StructOf({Nullable("column_size", kLongType), Nullable("value_count", kLongType),
                    Nullable("null_value_count", kLongType), Nullable("nan_value_count", kLongType),
                    Nullable("lower_bound", Shown(column.type)),
                    Nullable("upper_bound", Shown(column.type))})));
    }
    return Nullable("readable_metrics", StructOf(metrics));
  }

  Cells Readable(const DataFile& file) const {
    Cells readable;
    for (const Field& column : columns_) readable.emplace_back(ReadableMetrics(file, column));
    return readable;
  }

 private:
  const TableMetadata& table_;
  Fields columns_ = table_.CurrentSchema().fields;
  const Type partition_ = PartitionTypeOf(table_.specs, table_);
};

TypedRows Files(const TableMetadata& table, const Entries& entries) {
  const FileColumns columns(table);
  Fields fields = columns.Own();
  fields.push_back(columns.Readable());
  RowsBuilder rows(std::move(fields));
  for (const ManifestEntry& entry : entries) {
    Cells row = columns.Own(entry.file);
    row.emplace_back(columns.Readable(entry.file));
    rows.Add(std::move(row));
  }
  return rows.Finish();
}

TypedRows ManifestEntries(const TableMetadata& table, const Entries& entries) {
  const FileColumns columns(table);
  RowsBuilder rows({Required("status", kIntType), Required("snapshot_id", kLongType),
                    Required("sequence_number", kLongType),
                    Required("file_sequence_number", kLongType),
                    Required("data_file", StructOf(columns.Own())), columns.Readable()});
  for (const ManifestEntry& entry : entries) {
    rows.Add({static_cast<int>(entry.status), entry.snapshot_id.value_or(0),
              entry.sequence_number.value_or(0), entry.file_sequence_number.value_or(0),
              columns.Own(entry.file), columns.Readable(entry.file)});
  }
  return rows.Finish();
}

void KeepPlanned(const table::Scan& scan, Entries& entries) {
  std::set<std::string> planned;
  for (const table::TaskStream tasks = scan.Plan(); const auto task = tasks();) {
    planned.insert(table::IdentityOf(task->file));
    for (const auto& deletes : task->deletes) planned.insert(table::IdentityOf(*deletes));
  }
  std::erase_if(entries, [&](const ManifestEntry& entry) {
    return !planned.contains(table::IdentityOf(entry.file));
  });
}

struct PartitionTotals {
  const DataFile* first_file;
  // By Content.
  std::array<int64_t, 3> records{};
  std::array<int64_t, 3> files{};
  int64_t data_bytes = 0;
  const Snapshot* last_update = nullptr;
};

// In the order in which the entries first name each partition.
std::vector<PartitionTotals> TotalsOf(const Entries& entries, const TableMetadata& table) {
  std::map<std::optional<int64_t>, const Snapshot*> snapshots;
  for (const SnapshotPtr& snapshot : table.snapshots) snapshots[snapshot->id] = snapshot.get();
  std::vector<PartitionTotals> partitions;
  std::map<std::string, size_t> positions;
  for (const ManifestEntry& entry : entries) {
    const DataFile& file = entry.file;
    // Specs that differ only in their names have the same partitions.
    Values key = file.partition;
    for (const auto& field : table.SpecById(file.spec_id).fields)
      key.emplace_back(int64_t{field.id});
    const auto [position, is_new] = positions.try_emplace(KeyOf(key), partitions.size());
    if (is_new) partitions.push_back({&file});
    PartitionTotals& totals = partitions[position->second];
    totals.records.at(static_cast<int>(file.content)) += file.rows;
    totals.files.at(static_cast<int>(file.content)) += 1;
    if (file.content == Content::kData) totals.data_bytes += file.bytes;
    const Snapshot* added = snapshots[entry.snapshot_id];
    const Snapshot*& last = totals.last_update;
    if (added != nullptr && (last == nullptr || added->timestamp_ms > last->timestamp_ms))
      last = added;
  }
  return partitions;
}

TypedRows Partitions(const table::Scan& scan) {
  const TableMetadata& table = *scan.table().metadata;
  Entries entries = EntriesOf(scan, "files", false);
  if (scan.filter().op != expr::Op::kTrue) KeepPlanned(scan, entries);
  std::vector<PartitionSpec> specs = table.specs;
  std::erase_if(specs, [&](const PartitionSpec& spec) {
    return std::ranges::none_of(entries, [&](auto& each) { return each.file.spec_id == spec.id; });
  });
  const Type partition = PartitionTypeOf(specs, table);
  // An unpartitioned table has no columns for the partition and its spec.
  const int skipped = partition.fields.empty() ? 2 : 0;
  const Fields fields = {Required("partition", partition),
                         Required("spec_id", kIntType),
                         Required("record_count", kLongType),
                         Required("file_count", kIntType),
                         Required("total_data_file_size_in_bytes", kLongType),
                         Required("position_delete_record_count", kLongType),
                         Required("position_delete_file_count", kIntType),
                         Required("equality_delete_record_count", kLongType),
                         Required("equality_delete_file_count", kIntType),
                         Nullable("last_updated_at", kTimeType),
                         Nullable("last_updated_snapshot_id", kLongType)};
  RowsBuilder rows({fields.begin() + skipped, fields.end()});
  for (const auto& [file, records, files, bytes, last] : TotalsOf(entries, table)) {
    Cells row = {PartitionOf(*file, partition, table), file->spec_id, records[0], files[0], bytes};
    row.insert(row.end(), {records[1], files[1], records[2], files[2]});
    if (last != nullptr) row.insert(row.end(), {TimeOf(last->timestamp_ms), last->id});
    rows.Add({row.begin() + skipped, row.end()});
  }
  return rows.Finish();
}

}  // namespace

bool IsMetadataTable(std::string_view name) {
  static const Strings kOfTable = {"snapshots", "history", "refs", "metadata_log_entries",
                                   "partitions"};
  static const Strings kOfSnapshots = {"manifests", "entries", "files", "data_files",
                                       "delete_files"};
  return std::ranges::count(kOfTable, name) > 0 ||
         std::ranges::count(kOfSnapshots, name.substr(name.starts_with(kAll) ? kAll.size() : 0)) >
             0;
}

TypedRows MetadataTable(const Table& table, std::string_view name,
                        const table::ScanOptions& options) {
  const TableMetadata& metadata = *table.metadata;
  if (!IsMetadataTable(name)) Fail(kInvalid, "there is no metadata table '{}'", name);
  if (name == "snapshots") return Snapshots(metadata);
  if (name == "history") return History(metadata);
  if (name == "refs") return Refs(metadata);
  if (name == "metadata_log_entries") return MetadataLogEntries(metadata, table.metadata_location);
  const table::Scan scan(table, options);
  if (name == "partitions") return Partitions(scan);
  const bool of_all = name.starts_with(kAll);
  if (of_all) name.remove_prefix(kAll.size());
  if (name == "manifests") return Manifests(scan, of_all);
  return (name == "entries" ? ManifestEntries : Files)(metadata, EntriesOf(scan, name, of_all));
}

}  // namespace calve::inspect
