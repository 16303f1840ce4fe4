#include "format/manifest_writer.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/json.h"
#include "base/overloaded.h"
#include "format/schema_json.h"

namespace calve {
namespace {

using avro::Encoder;
using enum TypeId;

// The fields of an Avro record, in the order in which they are encoded.
class RecordType {
 public:
  RecordType& Required(int id, const std::string& name, const Json& type) {
    fields_.push_back({{"name", name}, {"type", type}, {"field-id", id}});
    return *this;
  }

  RecordType& Optional(int id, const std::string& name, const Json& type) {
    Required(id, name, Json::array({"null", type}));
    fields_.back()["default"] = nullptr;
    return *this;
  }

  RecordType& List(int id, const std::string& name, int element_id, const Json& element) {
    return Optional(id, name, {{"type", "array"}, {"items", element}, {"element-id", element_id}});
  }

  RecordType& Map(int id, const std::string& name, int key_id, const char* value) {
    const Json pair = RecordType()
                          .Required(key_id, "key", "int")
                          .Required(key_id + 1, "value", value)
                          .Named(Format("k{}_v{}", key_id, key_id + 1));
    return Optional(id, name, {{"type", "array"}, {"logicalType", "map"}, {"items", pair}});
  }

  Json Named(const std::string& name) const {
    return {{"type", "record"}, {"name", name}, {"fields", fields_}};
  }

 private:
  Json fields_ = Json::array();
};

Json AvroType(const Field& field) {
  const Type& type = field.type;
  Json fixed = {{"type", "fixed"}, {"name", Format("fixed_{}", field.id)}, {"size", type.length}};
  if (type.IsTimestamp()) {
    return {{"type", "long"},
            {"logicalType", type.HasNanos() ? "timestamp-nanos" : "timestamp-micros"},
            {"adjust-to-utc", type.HasZone()}};
  }
  switch (type.id) {
    case kDate:
      return {{"type", "int"}, {"logicalType", "date"}};
    case kTime:
      return {{"type", "long"}, {"logicalType", "time-micros"}};
    case kBinary:
      return "bytes";
    case kFixed:
      return fixed;
    case kUuid:
      fixed["logicalType"] = "uuid";
      return fixed;
    case kDecimal:
      fixed.update({{"size", DecimalBytes(type.precision)},
                    {"logicalType", "decimal"},
                    {"precision", type.precision},
                    {"scale", type.scale}});
      return fixed;
    default:
      if (type.id > kBinary)
        Fail(kUnsupported, "cannot write the partition field '{}' of {}", field.name,
             ToString(type));
      return ToString(type);
  }
}

Json TupleType(const Fields& partition_type) {
  RecordType tuple;
  std::set<std::string> names;
  for (const Field& field : partition_type) {
    std::string name = avro::EscapeName(field.name);
    while (!names.insert(name).second) name += '_';
    tuple.Optional(field.id, name, AvroType(field));
  }
  Json record = tuple.Named("r102");
  for (size_t i = 0; i < partition_type.size(); ++i) {
    Json& field = record["fields"][i];
    if (field["name"] != partition_type[i].name)
      field["iceberg-field-name"] = partition_type[i].name;
  }
  return record;
}

Json EntryType(const Fields& partition_type, int version) {
  RecordType file;
  if (version >= 2) file.Required(134, "content", "int");
  file.Required(100, "file_path", "string")
      .Required(101, "file_format", "string")
      .Required(102, "partition", TupleType(partition_type))
      .Required(103, "record_count", "long")
      .Required(104, "file_size_in_bytes", "long");
  if (version == 1) file.Required(105, "block_size_in_bytes", "long");
  file.Map(108, "column_sizes", 117, "long")
      .Map(109, "value_counts", 119, "long")
      .Map(110, "null_value_counts", 121, "long")
      .Map(137, "nan_value_counts", 138, "long")
      .Map(125, "lower_bounds", 126, "bytes")
      .Map(128, "upper_bounds", 129, "bytes")
      .Optional(131, "key_metadata", "bytes")
      .List(132, "split_offsets", 133, "long");
  if (version >= 2) file.List(135, "equality_ids", 136, "int");
  file.Optional(140, "sort_order_id", "int");
  if (version >= 3) file.Optional(142, "first_row_id", "long");
  if (version >= 2) file.Optional(143, "referenced_data_file", "string");
  if (version >= 3)
    file.Optional(144, "content_offset", "long").Optional(145, "content_size_in_bytes", "long");

  RecordType entry;
  entry.Required(0, "status", "int");
  if (version == 1) {
    entry.Required(1, "snapshot_id", "long");
  } else {
    entry.Optional(1, "snapshot_id", "long")
        .Optional(3, "sequence_number", "long")
        .Optional(4, "file_sequence_number", "long");
  }
  return entry.Required(2, "data_file", file.Named("r2")).Named("manifest_entry");
}

// Making it takes longer than writing a small manifest.
const Json& LastEntryType(const Fields& partition_type, int version) {
  thread_local std::pair<Fields, int> of;
  thread_local Json type;
  if (of.first != partition_type || of.second != version) {
    type = EntryType(partition_type, version);
    of = {partition_type, version};
  }
  return type;
}

Json ManifestFileType(int version) {
  RecordType record;
  record.Required(500, "manifest_path", "string")
      .Required(501, "manifest_length", "long")
      .Required(502, "partition_spec_id", "int");
  if (version >= 2) {
    record.Required(517, "content", "int")
        .Required(515, "sequence_number", "long")
        .Required(516, "min_sequence_number", "long");
  }
  record.Required(503, "added_snapshot_id", "long")
      .Required(504, "added_files_count", "int")
      .Required(505, "existing_files_count", "int")
      .Required(506, "deleted_files_count", "int")
      .Required(512, "added_rows_count", "long")
      .Required(513, "existing_rows_count", "long")
      .Required(514, "deleted_rows_count", "long")
      .List(507, "partitions", 508,
            RecordType()
                .Required(509, "contains_null", "boolean")
                .Optional(518, "contains_nan", "boolean")
                .Optional(510, "lower_bound", "bytes")
                .Optional(511, "upper_bound", "bytes")
                .Named("r508"))
      .Optional(519, "key_metadata", "bytes");
  if (version >= 3) record.Optional(520, "first_row_id", "long");
  return record.Named("manifest_file");
}

Properties ManifestHeader(const TableMetadata& table, const ManifestFile& manifest) {
  const PartitionSpec& spec = table.SpecById(manifest.spec_id);
  // Java binds the spec to this schema, so it must have the spec's columns.
  const auto has_sources = [&](const Schema& schema) {
    return std::ranges::all_of(spec.fields, [&](const PartitionField& field) {
      return FindField(schema.fields, field.source_id) != nullptr;
    });
  };
  const auto older = std::find_if(table.schemas.rbegin(), table.schemas.rend(), has_sources);
  const Schema& schema = has_sources(table.CurrentSchema()) || older == table.schemas.rend()
                             ? table.CurrentSchema()
                             : *older;
  return {{"schema", ToString(ToJson(schema))},
          {"schema-id", std::to_string(schema.id)},
          {"partition-spec", ToString(ToJson(spec)["fields"])},
          {"partition-spec-id", std::to_string(spec.id)},
          {"format-version", std::to_string(table.format_version)},
          {"content", manifest.holds_deletes ? "deletes" : "data"}};
}

// The path holds a random id, which serves as the marker too.
std::string SyncMarker(const std::string& path) {
  return std::string(
      BytesOf(std::array{std::hash<std::string>()(path), std::hash<std::string>()(path + "+")}));
}

void Put(Encoder& out, int64_t value) { out.Integer(value); }
void Put(Encoder& out, const std::string& value) { out.Bytes(value); }

template <class T>
void Put(Encoder& out, const std::optional<T>& value) {
  out.Present(value.has_value());
  if (value) Put(out, *value);
}

void Put(Encoder& out, const std::vector<int64_t>& list) {
  if (!out.Present(!list.empty())) return;
  out.Integer(std::ssize(list));
  for (const int64_t item : list) out.Integer(item);
  out.Integer(0);
}

template <class T>
void PutStats(Encoder& out, const DataFile& file, std::optional<T> ColumnStats::* member) {
  out.Present(true);
  const auto count =
      std::ranges::count_if(file.stats, [&](const auto& s) { return (s.*member).has_value(); });
  if (count > 0) out.Integer(count);
  for (const ColumnStats& stats : file.stats) {
    if (const std::optional<T>& value = stats.*member) {
      out.Integer(stats.id);
      Put(out, *value);
    }
  }
  out.Integer(0);
}

void PutSummaries(Encoder& out, const std::vector<PartitionSummary>& summaries) {
  if (!summaries.empty()) out.Integer(std::ssize(summaries));
  for (const PartitionSummary& summary : summaries) {
    out.Boolean(summary.contains_null);
    if (out.Present(summary.contains_nan.has_value())) out.Boolean(summary.contains_nan == true);
    Put(out, summary.lower);
    Put(out, summary.upper);
  }
  out.Integer(0);
}

void PutPartitionValue(Encoder& out, const Value& value, const Type& type) {
  out.Present(!IsNull(value));
  std::visit(
      Overloaded{[&](int64_t v) { out.Integer(v); },
                 [&](Int128 v) { out.bytes += BigEndianBytes(v, DecimalBytes(type.precision)); },
                 [&](const std::string& v) {
                   if (type.length == 0) out.Integer(std::ssize(v));
                   out.bytes += v;
                 },
                 // The spec has one spelling of NaN.
                 [&](auto) { out.bytes += ToBytes(IsNan(value) ? std::nan("") : value, type); }},
      value);
}

// As Compare, but with -0.0 before 0.0, as bounds must have it.
bool Below(const Value& a, const Value& b) {
  if (const int order = Compare(a, b); order != 0 || !std::holds_alternative<double>(a))
    return order < 0;
  return std::signbit(std::get<double>(a)) && !std::signbit(std::get<double>(b));
}

}  // namespace

ManifestWriter::ManifestWriter(const TableMetadata& table, ManifestFile manifest)
    : format_version_(table.format_version),
      manifest_(std::move(manifest)),
      partition_type_(table.PartitionType(table.SpecById(manifest_.spec_id))),
      lowest_(partition_type_.size()),
      highest_(partition_type_.size()),
      writer_(LastEntryType(partition_type_, format_version_), ManifestHeader(table, manifest_),
              SyncMarker(manifest_.path)) {
  manifest_.added = manifest_.existing = manifest_.deleted = {.files = 0, .rows = 0};
  manifest_.partitions.assign(partition_type_.size(), {.contains_nan = false});
}

void ManifestWriter::Add(const ManifestEntry& entry) {
  Summarize(entry);
  Encoder& out = writer_.Add();
  out.Integer(static_cast<int>(entry.status));
  if (format_version_ >= 2) out.Present(true);
  out.Integer(entry.snapshot_id.value_or(manifest_.added_snapshot_id));
  if (format_version_ >= 2) {
    Put(out, entry.sequence_number);
    Put(out, entry.file_sequence_number);
  }
  AddFile(entry.file, out);
}

void ManifestWriter::AddFile(const DataFile& file, Encoder& out) const {
  if (format_version_ >= 2) out.Integer(static_cast<int>(file.content));
  out.Bytes(file.path);
  out.Bytes(file.format);
  for (size_t i = 0; i < partition_type_.size(); ++i)
    PutPartitionValue(out, file.partition[i], partition_type_[i].type);
  out.Integer(file.rows);
  out.Integer(file.bytes);
  if (format_version_ == 1) out.Integer(64 * kMiB);  // The unused block size.
  for (const auto count :
       {&ColumnStats::bytes, &ColumnStats::values, &ColumnStats::nulls, &ColumnStats::nans}) {
    PutStats(out, file, count);
  }
  PutStats(out, file, &ColumnStats::lower);
  PutStats(out, file, &ColumnStats::upper);
  Put(out, file.key_metadata);
  Put(out, file.split_offsets);
  if (format_version_ >= 2) Put(out, file.equality_ids);
  Put(out, file.sort_order_id);
  if (format_version_ >= 3) Put(out, file.first_row_id);
  if (format_version_ >= 2) Put(out, file.referenced_data_file);
  if (format_version_ >= 3) {
    Put(out, file.content_offset);
    Put(out, file.content_size);
  }
}

void ManifestWriter::Summarize(const ManifestEntry& entry) {
  ManifestFile::Count& count = entry.status == EntryStatus::kAdded      ? manifest_.added
                               : entry.status == EntryStatus::kExisting ? manifest_.existing
                                                                        : manifest_.deleted;
  count = {.files = count.files.value_or(0) + 1, .rows = count.rows.value_or(0) + entry.file.rows};
  if (entry.status != EntryStatus::kDeleted && entry.sequence_number) {
    manifest_.min_sequence_number =
        std::min(*entry.sequence_number, manifest_.min_sequence_number.value_or(INT64_MAX));
  }
  for (size_t i = 0; i < partition_type_.size(); ++i) {
    const Value& value = entry.file.partition[i];
    if (IsNull(value)) {
      manifest_.partitions[i].contains_null = true;
    } else if (IsNan(value)) {
      manifest_.partitions[i].contains_nan = true;
    } else {
      if (IsNull(lowest_[i]) || Below(value, lowest_[i])) lowest_[i] = value;
      if (IsNull(highest_[i]) || Below(highest_[i], value)) highest_[i] = value;
    }
  }
}

std::pair<std::string, ManifestFile> ManifestWriter::Finish() {
  for (size_t i = 0; i < partition_type_.size(); ++i) {
    if (IsNull(lowest_[i])) continue;
    manifest_.partitions[i].lower = ToBytes(lowest_[i], partition_type_[i].type);
    manifest_.partitions[i].upper = ToBytes(highest_[i], partition_type_[i].type);
  }
  for (size_t i = 0; i < partition_type_.size(); ++i) {
    // Engines order UUIDs differently, and a missing bound would mean "all null".
    if (partition_type_[i].type.id == kUuid && lowest_[i] != highest_[i])
      manifest_.partitions.clear();
  }
  std::string bytes = writer_.Finish();
  manifest_.bytes = std::ssize(bytes);
  return {std::move(bytes), std::move(manifest_)};
}

std::string SerializeManifestList(const ManifestFiles& manifests, const Snapshot& snapshot,
                                  const TableMetadata& table) {
  const int format_version = table.format_version;
  Properties header = {
      {"snapshot-id", std::to_string(snapshot.id)},
      {"parent-snapshot-id", snapshot.parent_id ? std::to_string(*snapshot.parent_id) : "null"},
      {"format-version", std::to_string(format_version)}};
  if (format_version >= 2) header["sequence-number"] = std::to_string(snapshot.sequence_number);
  if (snapshot.first_row_id) header["first-row-id"] = std::to_string(*snapshot.first_row_id);

  static const std::array<Json, 3> kTypes = {ManifestFileType(1), ManifestFileType(2),
                                             ManifestFileType(3)};
  avro::Writer writer(kTypes.at(format_version - 1), header, SyncMarker(snapshot.manifest_list));
  for (const ManifestFile& manifest : manifests) {
    Encoder& out = writer.Add();
    out.Bytes(manifest.path);
    out.Integer(manifest.bytes);
    out.Integer(manifest.spec_id);
    if (format_version >= 2) {
      out.Integer(manifest.holds_deletes ? 1 : 0);
      out.Integer(manifest.sequence_number);
      out.Integer(manifest.min_sequence_number.value_or(manifest.sequence_number));
    }
    out.Integer(manifest.added_snapshot_id);
    for (const auto member : {&ManifestFile::Count::files, &ManifestFile::Count::rows}) {
      for (const auto& count : {manifest.added, manifest.existing, manifest.deleted})
        out.Integer((count.*member).value());
    }
    if (out.Present(manifest.partitions.size() == table.SpecById(manifest.spec_id).fields.size()))
      PutSummaries(out, manifest.partitions);
    Put(out, manifest.key_metadata);
    if (format_version >= 3) Put(out, manifest.first_row_id);
  }
  return writer.Finish();
}

}  // namespace calve
