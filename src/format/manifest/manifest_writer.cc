#include "format/manifest/manifest_writer.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/json.h"
#include "format/manifest/manifest_fields.h"
#include "format/schema/schema_json.h"

namespace calve::inline format {
namespace {

using avro::Encoder;
using enum TypeId;

Json AvroField(int id, const std::string& name, const Json& type, bool is_optional = false) {
  Json field = {{"name", name}, {"type", type}, {"field-id", id}};
  if (is_optional) field.update({{"type", Json::array({"null", type})}, {"default", nullptr}});
  return field;
}

Json AvroRecord(const std::string& name, const Json::array_t& fields) {
  return {{"type", "record"}, {"name", name}, {"fields", fields}};
}

Json AvroType(const Field& field) {
  const Type& type = field.type;
  if (!type.IsScalar())
    Fail(kUnsupported, "cannot write the partition field '{}' of {}", field.name, ToString(type));
  if (type.IsTimestamp()) {
    return {{"type", "long"},
            {"logicalType", type.HasNanos() ? "timestamp-nanos" : "timestamp-micros"},
            {"adjust-to-utc", type.HasZone()}};
  }
  if (type.id == kDate) return {{"type", "int"}, {"logicalType", "date"}};
  if (type.id == kTime) return {{"type", "long"}, {"logicalType", "time-micros"}};
  if (type.id == kBinary) return "bytes";
  if (type.id != kFixed && type.id != kUuid && type.id != kDecimal) return ToString(type);
  Json fixed = {{"type", "fixed"}, {"name", Format("fixed_{}", field.id)}, {"size", type.length}};
  if (type.id == kUuid) fixed["logicalType"] = "uuid";
  if (type.id == kDecimal) {
    fixed.update({{"size", DecimalBytes(type.precision)},
                  {"logicalType", "decimal"},
                  {"precision", type.precision},
                  {"scale", type.scale}});
  }
  return fixed;
}

// Gives the Avro type of each member that the records have.
struct SchemaMaker {
  int version;
  const Fields& partition_type;

  Json RecordType(const std::string& name, const auto& record) const {
    Json::array_t fields;
    VisitFields(record, [&](const FieldSpec& spec, const auto& member) {
      const char use = spec.use[version - 1];
      if (use != '-')
        fields.push_back(AvroField(spec.id, spec.name, TypeOf(spec, member), use == 'o'));
    });
    return AvroRecord(name, fields);
  }

  Json TypeOf(const FieldSpec& spec, const auto&) const { return spec.type; }
  Json TypeOf(const FieldSpec& spec, const DataFile& file) const {
    return RecordType(spec.type, file);
  }
  Json TypeOf(const FieldSpec& spec, const PartitionSummary& summary) const {
    return RecordType(spec.type, summary);
  }

  template <class T>
  Json TypeOf(const FieldSpec& spec, const std::vector<T>&) const {
    return {{"type", "array"}, {"items", TypeOf(spec, T())}, {"element-id", spec.inner_id}};
  }

  // Avro's own maps have only text for keys.
  template <class Columns, class T>
  Json TypeOf(const FieldSpec& spec, const Statistic<Columns, T>&) const {
    const int key = spec.inner_id;
    const Json pair =
        AvroRecord(Format("k{}_v{}", key, key + 1),
                   {AvroField(key, "key", "int"), AvroField(key + 1, "value", spec.type)});
    return {{"type", "array"}, {"logicalType", "map"}, {"items", pair}};
  }

  Json TypeOf(const FieldSpec& spec, const Values&) const {
    Json::array_t fields;
    std::set<std::string> names;
    for (const Field& field : partition_type) {
      std::string name = avro::EscapeName(field.name);
      while (!names.insert(name).second) name += '_';
      fields.push_back(AvroField(field.id, name, AvroType(field), true));
      if (name != field.name) fields.back()["iceberg-field-name"] = field.name;
    }
    return AvroRecord(spec.type, fields);
  }
};

// An Avro schema takes longer to make than a small manifest or list, so each thread caches them.
const Json& EntrySchema(const Fields& partition_type, int version) {
  thread_local std::pair<Fields, int> of;
  thread_local Json schema;
  if (of.first != partition_type || of.second != version) {
    schema = SchemaMaker{version, partition_type}.RecordType("manifest_entry", ManifestEntry());
    of = {partition_type, version};
  }
  return schema;
}

const Json& ListSchema(int version) {
  thread_local std::map<int, Json> schemas;
  Json& schema = schemas[version];
  if (schema.is_null())
    schema = SchemaMaker{version, {}}.RecordType("manifest_file", ManifestFile());
  return schema;
}

void PutPartitionValue(Encoder& out, const Value& value, const Type& type) {
  if (const auto* number = std::get_if<int64_t>(&value)) {
    out.Integer(*number);
  } else if (const auto* unscaled = std::get_if<Int128>(&value)) {
    out.bytes += BigEndianBytes(*unscaled, DecimalBytes(type.precision));
  } else if (std::holds_alternative<std::string>(value) && type.length == 0) {
    out.Bytes(std::get<std::string>(value));
  } else {
    // The spec has one spelling of NaN.
    out.bytes += ToBytes(IsNan(value) ? std::nan("") : value, type);
  }
}

// Encodes each member that the records have.
struct RecordWriter {
  Encoder& out;
  int version;
  const Fields& partition_type;
  bool has_summaries = false;

  void PutRecord(const auto& record) const {
    VisitFields(record, [&](const FieldSpec& spec, const auto& member) {
      const char use = spec.use[version - 1];
      if (use == 'r' || (use == 'o' && out.Present(IsSet(member)))) Put(spec, member);
    });
  }

  bool IsSet(const auto&) const { return true; }
  bool IsSet(const std::vector<int64_t>& list) const { return !list.empty(); }
  bool IsSet(const std::vector<PartitionSummary>&) const { return has_summaries; }
  template <class T>
  bool IsSet(const std::optional<T>& value) const {
    return value.has_value();
  }

  void Put(const FieldSpec&, const DataFile& file) const { PutRecord(file); }
  void Put(const FieldSpec&, const PartitionSummary& summary) const { PutRecord(summary); }
  void Put(const FieldSpec&, const std::string& bytes) const { out.Bytes(bytes); }
  void Put(const FieldSpec&, const auto& number) const {
    out.Integer(static_cast<int64_t>(number));
  }

  void Put(const FieldSpec& spec, bool truth) const {
    if (spec.type == std::string_view("boolean")) return out.Boolean(truth);
    out.Integer(truth ? 1 : 0);
  }

  template <class T>
  void Put(const FieldSpec& spec, const std::optional<T>& value) const {
    Put(spec, value.value());
  }

  template <class T>
  void Put(const FieldSpec& spec, const std::vector<T>& list) const {
    out.Items(std::ssize(list), [&] {
      for (const T& item : list) Put(spec, item);
    });
  }

  template <class Columns, class T>
  void Put(const FieldSpec& spec, const Statistic<Columns, T>& statistic) const {
    const auto has_it = [&](const ColumnStats& column) { return IsSet(column.*statistic.member); };
    out.Items(std::ranges::count_if(statistic.columns, has_it), [&] {
      for (const ColumnStats& column : statistic.columns) {
        if (!has_it(column)) continue;
        out.Integer(column.id);
        Put(spec, column.*statistic.member);
      }
    });
  }

  void Put(const FieldSpec&, const Values& tuple) const {
    for (size_t i = 0; i < partition_type.size(); ++i) {
      if (out.Present(!IsNull(tuple[i]))) PutPartitionValue(out, tuple[i], partition_type[i].type);
    }
  }
};

Properties ManifestHeader(const TableMetadata& table, const ManifestFile& manifest) {
  const PartitionSpec& spec = table.SpecById(manifest.spec_id);
  // Java binds the spec to this schema, so it must have the spec's columns.
  std::vector<int> sources;
  for (const PartitionField& field : spec.fields) sources.push_back(field.source_id);
  const Schema* fitting = table.SchemaWithAll(sources);
  const Schema& schema = fitting != nullptr ? *fitting : table.CurrentSchema();
  return {{"schema", SerializeJson(ToJson(schema))},
          {"schema-id", std::to_string(schema.id)},
          {"partition-spec", SerializeJson(ToJson(spec)["fields"])},
          {"partition-spec-id", std::to_string(spec.id)},
          {"format-version", std::to_string(table.format_version)},
          {"content", manifest.holds_deletes ? "deletes" : "data"}};
}

// Derives Avro's sync marker from the path, which already holds a random id.
std::string SyncMarker(const std::string& path) {
  return std::string(
      BytesOf(std::array{std::hash<std::string>()(path), std::hash<std::string>()(path + "+")}));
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
      writer_(EntrySchema(partition_type_, format_version_), ManifestHeader(table, manifest_),
              SyncMarker(manifest_.path)) {
  manifest_.added = manifest_.existing = manifest_.deleted = {.files = 0, .rows = 0};
  manifest_.partitions.assign(partition_type_.size(), {.contains_nan = false});
}

void ManifestWriter::Add(const ManifestEntry& entry) {
  Summarize(entry);
  const RecordWriter record{writer_.Add(), format_version_, partition_type_};
  if (entry.snapshot_id) return record.PutRecord(entry);
  // Version 1 cannot inherit the snapshot id, so it is always written.
  ManifestEntry complete = entry;
  complete.snapshot_id = manifest_.added_snapshot_id;
  record.PutRecord(complete);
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

  avro::Writer writer(ListSchema(format_version), header, SyncMarker(snapshot.manifest_list));
  for (ManifestFile manifest : manifests) {
    manifest.min_sequence_number = manifest.min_sequence_number.value_or(manifest.sequence_number);
    const bool has_summaries =
        manifest.partitions.size() == table.SpecById(manifest.spec_id).fields.size();
    RecordWriter{writer.Add(), format_version, {}, has_summaries}.PutRecord(manifest);
  }
  return writer.Finish();
}

}  // namespace calve::inline format
