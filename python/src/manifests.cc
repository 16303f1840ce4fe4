#include <roaring/roaring64map.hh>

#include "bindings.h"
#include "files/adoption.h"
#include "files/positions.h"
#include "format/manifest/manifest_reader.h"
#include "format/manifest/manifest_writer.h"
#include "storage/source_files.h"

namespace calve::python {
namespace {

// Each VisitMembers pairs a record's members with their keys in a dict, for both directions. An
// optional string is bytes, apart from a path.
void VisitMembers(auto& file, const auto& visit, const DataFile*) {
  visit("file_path", file.path);
  visit("file_format", file.format);
  visit("spec_id", file.spec_id);
  visit("record_count", file.rows);
  visit("file_size_in_bytes", file.bytes);
  visit("key_metadata", file.key_metadata);
  visit("split_offsets", file.split_offsets);
  visit("equality_ids", file.equality_ids);
  visit("sort_order_id", file.sort_order_id);
  visit("first_row_id", file.first_row_id);
  visit("content_offset", file.content_offset);
  visit("content_size_in_bytes", file.content_size);
}

void VisitMembers(auto& stats, const auto& visit, const ColumnStats*) {
  visit("column_sizes", stats.bytes);
  visit("value_counts", stats.values);
  visit("null_value_counts", stats.nulls);
  visit("nan_value_counts", stats.nans);
  visit("lower_bounds", stats.lower);
  visit("upper_bounds", stats.upper);
}

void VisitMembers(auto& entry, const auto& visit, const ManifestEntry*) {
  visit("snapshot_id", entry.snapshot_id);
  visit("sequence_number", entry.sequence_number);
  visit("file_sequence_number", entry.file_sequence_number);
}

void VisitMembers(auto& summary, const auto& visit, const PartitionSummary*) {
  visit("contains_null", summary.contains_null);
  visit("contains_nan", summary.contains_nan);
  visit("lower_bound", summary.lower);
  visit("upper_bound", summary.upper);
}

void VisitMembers(auto& manifest, const auto& visit, const ManifestFile*) {
  visit("manifest_path", manifest.path);
  visit("manifest_length", manifest.bytes);
  visit("partition_spec_id", manifest.spec_id);
  visit("content", manifest.holds_deletes);
  visit("sequence_number", manifest.sequence_number);
  visit("min_sequence_number", manifest.min_sequence_number);
  visit("added_snapshot_id", manifest.added_snapshot_id);
  visit("added_files_count", manifest.added.files);
  visit("existing_files_count", manifest.existing.files);
  visit("deleted_files_count", manifest.deleted.files);
  visit("added_rows_count", manifest.added.rows);
  visit("existing_rows_count", manifest.existing.rows);
  visit("deleted_rows_count", manifest.deleted.rows);
  visit("key_metadata", manifest.key_metadata);
  visit("first_row_id", manifest.first_row_id);
}

using Bytes = std::optional<std::string>;

nb::object Export(const auto& member) { return nb::cast(member); }
nb::object Export(const Bytes& bytes) { return bytes ? nb::object(ToPython(*bytes)) : nb::none(); }
nb::object Export(const std::vector<int64_t>& list) {
  return list.empty() ? nb::none() : nb::cast(list);
}

template <class T>
void Import(nb::handle value, T& member) {
  member = nb::cast<T>(value);
}
void Import(nb::handle value, Bytes& bytes) { bytes = ViewOf(nb::cast<nb::bytes>(value)); }
void Import(nb::handle value, bool& flag) { flag = nb::cast<bool>(nb::bool_(value)); }

nb::object Get(const nb::dict& members, const char* key) { return members.attr("get")(key); }

template <class Record>
nb::dict ToDict(const Record& record) {
  nb::dict members;
  VisitMembers(
      record, [&](const char* key, const auto& member) { members[key] = Export(member); }, &record);
  return members;
}

template <class Record>
Record FromDict(const nb::dict& members, Record record = {}) {
  const auto read = [&](const char* key, auto& member) {
    const nb::object value = Get(members, key);
    try {
      if (!value.is_none()) Import(value, member);
    } catch (const nb::cast_error&) {
      Fail(kInvalid, "{} cannot be {}", key, nb::repr(value).c_str());
    }
  };
  VisitMembers(record, read, &record);
  return record;
}

nb::dict ManifestToPython(const ManifestFile& manifest) {
  nb::dict members = ToDict(manifest);
  nb::list partitions;
  for (const PartitionSummary& summary : manifest.partitions) partitions.append(ToDict(summary));
  members["partitions"] = partitions;
  return members;
}

ManifestFile ManifestOf(const nb::dict& members) {
  auto manifest = FromDict<ManifestFile>(members);
  for (const nb::handle summary : members["partitions"])
    manifest.partitions.push_back(SummaryOf(nb::cast<nb::dict>(summary)));
  return manifest;
}

nb::list ReadManifest(const nb::bytes& bytes, const nb::dict& members, bool with_deleted) {
  const ManifestFile manifest = ManifestOf(members);
  TableMetadata table;
  std::vector<ManifestEntry> entries;
  Released([&] {
    WithParseContext(manifest.path, [&] {
      table = TableInHeader(ViewOf(bytes), manifest.spec_id);
      ParseManifest(ViewOf(bytes), manifest, table, {.with_deleted = with_deleted},
                    [&](ManifestEntry&& entry) { entries.push_back(std::move(entry)); });
    });
  });
  nb::list converted;
  for (const ManifestEntry& entry : entries) {
    const nb::dict each = ToDict(entry);
    each["status"] = static_cast<int>(entry.status);
    each["data_file"] = ToPython(entry.file, table);
    converted.append(each);
  }
  return converted;
}

TableMetadata TableWith(int format_version, Text schema_json, Text spec_json) {
  const Schema schema = SchemaOf(schema_json);
  const PartitionSpec spec = SpecFromJson(ParseJson(spec_json));
  return {.format_version = format_version,
          .current_schema_id = schema.id,
          .default_spec_id = spec.id,
          .schemas = {schema},
          .specs = {spec}};
}

nb::tuple WriteManifest(int format_version, Text schema, Text spec, Text path, int64_t snapshot_id,
                        const std::vector<nb::dict>& entries) {
  const TableMetadata table = TableWith(format_version, schema, spec);
  ManifestWriter writer(
      table, {.path = path, .spec_id = table.default_spec_id, .added_snapshot_id = snapshot_id});
  for (const nb::dict& members : entries) {
    const ManifestEntry entry{.status = static_cast<EntryStatus>(nb::cast<int>(members["status"])),
                              .file = FileOf(nb::cast<nb::dict>(members["data_file"]), table)};
    writer.Add(FromDict(members, entry));
  }
  const auto [bytes, manifest] = writer.Finish();
  return nb::make_tuple(ToPython(bytes), ManifestToPython(manifest));
}

nb::bytes WriteManifestList(int format_version, Text path, int64_t snapshot_id,
                            std::optional<int64_t> parent_id, int64_t sequence_number,
                            const std::vector<nb::dict>& listed) {
  TableMetadata table{.format_version = format_version};
  ManifestFiles manifests;
  for (const nb::dict& members : listed) {
    const ManifestFile& manifest = manifests.emplace_back(ManifestOf(members));
    table.specs.push_back(
        {manifest.spec_id, std::vector<PartitionField>(manifest.partitions.size())});
  }
  const Snapshot snapshot{.id = snapshot_id,
                          .parent_id = parent_id,
                          .sequence_number = sequence_number,
                          .manifest_list = path};
  return ToPython(SerializeManifestList(manifests, snapshot, table));
}

// `footer` is a Parquet file's last part, which is all that its statistics need.
nb::dict MeasureFooter(const nb::bytes& footer, Text schema, const Properties& properties) {
  const auto table = std::make_shared<TableMetadata>(TableWith(kNewestFormatVersion, schema, "{}"));
  table->properties = properties;
  const auto input = storage::FileInMemory("", ViewOf(footer)).open();
  return ToPython(Released([&] { return files::Adopter(table).Measure(*input); }), *table);
}

// Gives each leaf's id, its name, its path in Parquet, whether it has counts, and its bounds'
// length.
nb::list DescribeLeaves(Text schema, const Properties& properties) {
  const std::vector<parquet::Leaf> leaves = parquet::LeavesOf(FieldsOf(schema));
  const files::Metrics metrics(leaves, properties);
  nb::list described;
  for (size_t i = 0; i < leaves.size(); ++i) {
    const auto [counts, length] = metrics.ModeOf(i);
    described.append(nb::make_tuple(leaves[i].id, leaves[i].name, Join(leaves[i].path, "."), counts,
                                    length == SIZE_MAX ? std::nullopt : std::optional(length)));
  }
  return described;
}

}  // namespace

PartitionSummary SummaryOf(const nb::dict& summary) { return FromDict<PartitionSummary>(summary); }

std::vector<ColumnStats> StatsOf(const nb::dict& file) {
  std::map<int, nb::dict> by_id;
  ColumnStats none;
  const auto gather = [&](const char* key, auto&) {
    const nb::object by_column = Get(file, key);
    if (by_column.is_none()) return;
    for (const nb::handle id : by_column) by_id[nb::cast<int>(id)][key] = by_column[id];
  };
  VisitMembers(none, gather, &none);
  std::vector<ColumnStats> stats;
  stats.reserve(by_id.size());
  for (const auto& [id, members] : by_id) stats.push_back(FromDict(members, ColumnStats{.id = id}));
  return stats;
}

nb::dict ToPython(const DataFile& file, const TableMetadata& table) {
  nb::dict members = ToDict(file);
  members["content"] = static_cast<int>(file.content);
  members["referenced_data_file"] = file.referenced_data_file;
  const Fields tuple = table.PartitionType(table.SpecById(file.spec_id));
  nb::list partition;
  for (size_t i = 0; i < file.partition.size(); ++i)
    partition.append(ToPython(file.partition[i], tuple.at(i).type));
  members["partition"] = partition;
  const ColumnStats none;
  VisitMembers(none, [&](const char* key, const auto&) { members[key] = nb::dict(); }, &none);
  for (const ColumnStats& stats : file.stats) {
    const auto add = [&](const char* key, const auto& member) {
      if (member) members[key][nb::int_(stats.id)] = Export(member);
    };
    VisitMembers(stats, add, &stats);
  }
  return members;
}

DataFile FileOf(const nb::dict& file, const TableMetadata& table) {
  DataFile converted = FromDict(file, DataFile{.spec_id = table.default_spec_id, .rows = -1});
  if (converted.path.empty() || converted.rows < 0 || converted.bytes <= 0)
    Fail(kInvalid, "a data file needs its file_path, record_count and file_size_in_bytes");
  converted.content = static_cast<Content>(nb::cast<int>(file["content"]));
  converted.referenced_data_file = nb::cast<Bytes>(Get(file, "referenced_data_file"));
  converted.stats = StatsOf(file);
  const Fields tuple = table.PartitionType(table.SpecById(converted.spec_id));
  const auto partition = nb::cast<nb::list>(file["partition"]);
  if (partition.size() != tuple.size()) {
    Fail(kInvalid, "{} has {} partition values, but its spec has {} fields", converted.path,
         partition.size(), tuple.size());
  }
  for (size_t i = 0; i < tuple.size(); ++i)
    converted.partition.push_back(ValueOf(partition[i], tuple[i].type));
  return converted;
}

void BindManifests(nb::module_& module) {
  module.def("read_manifest_list", [](const nb::bytes& bytes, Text location) {
    nb::list manifests;
    for (const ManifestFile& manifest :
         WithParseContext(location, [&] { return ParseManifestList(ViewOf(bytes)); }))
      manifests.append(ManifestToPython(manifest));
    return manifests;
  });
  module.def("read_manifest", ReadManifest);
  module.def("write_manifest", WriteManifest);
  module.def("write_manifest_list", WriteManifestList);
  module.def("measure_footer", MeasureFooter);
  module.def("describe_leaves", DescribeLeaves);
  module.def("deleted_positions", [](const nb::bytes& blob) {
    const files::Positions positions = files::ParseDeletionVector(ViewOf(blob));
    std::vector<uint64_t> all(positions.cardinality());
    positions.toUint64Array(all.data());
    return nb::bytes(all.data(), all.size() * sizeof(uint64_t));
  });
}

}  // namespace calve::python
