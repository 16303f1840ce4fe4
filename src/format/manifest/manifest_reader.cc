#include "format/manifest/manifest_reader.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/json.h"
#include "format/manifest/avro.h"
#include "format/manifest/manifest_fields.h"
#include "format/schema/schema_json.h"

namespace calve::inline format {
namespace {

using avro::Decoder;
using avro::Node;

// Goes by the type in the file, which may be one that the column was promoted from.
Value ReadPartitionValue(Decoder& in, const Node& node, const Type& type) {
  if (node.kind == Node::kBoolean) return in.Integer(node) != 0;
  if (node.kind == Node::kInt && type.IsTimestamp())
    return FromBytes(BytesOf(static_cast<int32_t>(in.Integer(node))), type);
  if (node.kind == Node::kInt || node.kind == Node::kLong) return in.Integer(node);
  if (node.kind == Node::kFloat) return double{in.Fixed<float>()};
  if (node.kind == Node::kDouble) return in.Fixed<double>();
  const std::string_view bytes = in.Bytes(node);
  if (type.id == TypeId::kDecimal) return LoadBigEndian(bytes);
  return type.id == TypeId::kUuid && bytes.size() == 36 ? FromText(bytes, type)
                                                        : std::string(bytes);
}

// Later code trusts a partition value to be of its field's type, so the reader checks that here.
bool IsOfType(const Value& value, const Type& type) {
  if (IsNull(value) || !type.IsScalar()) return true;
  if (const auto* bytes = std::get_if<std::string>(&value))
    return type.IsTextOrBytes() && (type.length == 0 || type.length == std::ssize(*bytes));
  if (const auto* number = std::get_if<int64_t>(&value))
    return (type.IsInteger() || type.IsTemporal()) && InRange(*number, type);
  if (std::holds_alternative<bool>(value)) return type.id == TypeId::kBoolean;
  return std::holds_alternative<double>(value) ? type.IsFloating() : type.id == TypeId::kDecimal;
}

// Decodes a value of each type that the records have.
struct RecordReader {
  Decoder& in;
  const Fields& partition_type;
  const std::set<int>* columns = nullptr;  // The columns whose statistics to keep; null is all.

  // Unknown fields are skipped. Flattening turns the search for an id into a switch.
  [[gnu::flatten]] void ReadRecord(const Node& type, auto& record) const {
    in.Record(type, [&](int id, const Node& field_type) {
      bool is_known = false;
      VisitFields(record, [&](const FieldSpec& spec, auto&& member) {
        if (spec.id != id) return;
        Read(field_type, member);
        is_known = true;
      });
      if (!is_known) in.Skip(field_type);
    });
  }

  void Read(const Node& type, DataFile& file) const { ReadRecord(type, file); }
  void Read(const Node& type, PartitionSummary& summary) const { ReadRecord(type, summary); }
  void Read(const Node& type, std::string& bytes) const { bytes = in.Bytes(type); }
  void Read(const Node& type, std::string_view& bytes) const { bytes = in.Bytes(type); }

  template <class Number>
  void Read(const Node& type, Number& target) const {
    const int64_t number = in.Integer(type);
    if (std::is_enum_v<Number> && (number < 0 || number > 2))
      Fail(kCorrupt, "an entry has the unknown status or content {}", number);
    target = static_cast<Number>(number);
  }

  template <class T>
  void Read(const Node& type, std::optional<T>& value) const {
    Read(type, value.emplace());
  }

  template <class T>
  void Read(const Node& type, std::vector<T>& list) const {
    in.Array(type, [&](const Node& item) { Read(item, list.emplace_back()); });
  }

  template <class T>
  void Read(const Node& map, Statistic<std::vector<ColumnStats>, T> statistic) const {
    in.Array(map, [&](const Node& pair) {
      if (pair.children.size() != 2) Fail(kCorrupt, "its statistics are not pairs");
      const auto id = static_cast<int>(in.Integer(pair.children[0]));
      const Node& type = in.Branch(pair.children[1]);
      if (type.kind == Node::kNull) return;
      // Most bounds are not wanted, so none is copied yet.
      std::conditional_t<std::is_same_v<T, std::string>, std::string_view, T> value{};
      Read(type, value);
      if (columns != nullptr && !columns->contains(id)) return;
      std::vector<ColumnStats>& all = statistic.columns;
      auto column = std::ranges::lower_bound(all, id, {}, &ColumnStats::id);
      if (column == all.end() || column->id != id) column = all.insert(column, {.id = id});
      (*column).*statistic.member = value;
    });
  }

  // Early writers numbered partition fields anew in each manifest, so if the ids differ from the
  // spec's, fields match by position. DuckDB adds the fields of the table's other specs, as nulls.
  void Read(const Node& record, Values& tuple) const {
    const auto refuse = [&] {
      Fail(kCorrupt, "its partition tuples do not fit the partition spec's {} fields",
           tuple.size());
    };
    const bool by_id = std::ranges::all_of(partition_type, [&](const Field& field) {
      return std::ranges::count(record.children, field.id, &Node::field_id) == 1;
    });
    if (record.kind != Node::kRecord || (!by_id && record.children.size() != tuple.size()))
      refuse();
    for (size_t i = 0; i < record.children.size(); ++i) {
      const Node& type = in.Branch(record.children[i]);
      if (type.kind == Node::kNull) continue;
      const size_t at =
          by_id ? std::ranges::find(partition_type, record.children[i].field_id, &Field::id) -
                      partition_type.begin()
                : i;
      if (at == tuple.size()) refuse();
      const Field& field = partition_type[at];
      tuple[at] = ReadPartitionValue(in, type, field.type);
      if (!IsOfType(tuple[at], field.type))
        Fail(kCorrupt, "a value of the partition field '{}' is not of type {}", field.name,
             ToString(field.type));
    }
  }
};

ManifestEntry ReadEntry(const RecordReader& reader, const Node& type) {
  ManifestEntry entry;
  entry.file.partition.resize(reader.partition_type.size());
  reader.ReadRecord(type, entry);
  if (entry.file.path.empty()) Fail(kCorrupt, "an entry names no file");
  CheckCounts({entry.file.rows, entry.file.bytes, entry.file.content_size});
  return entry;
}

// Fills in what an entry inherits from its manifest. In version 1, all sequence numbers are 0.
void Inherit(const ManifestFile& manifest, ManifestEntry& entry) {
  entry.file.spec_id = manifest.spec_id;
  entry.snapshot_id = entry.snapshot_id.value_or(manifest.added_snapshot_id);
  entry.sequence_number = entry.sequence_number.value_or(manifest.sequence_number);
  if (entry.status == EntryStatus::kAdded || manifest.sequence_number == 0)
    entry.file_sequence_number = entry.file_sequence_number.value_or(manifest.sequence_number);
}

}  // namespace

ManifestFiles ParseManifestList(std::string_view bytes) {
  const avro::Reader reader(bytes);
  ManifestFiles manifests;
  reader.ForEach([&](Decoder& in) {
    ManifestFile& m = manifests.emplace_back(ManifestFile{.min_sequence_number = 0});
    RecordReader{in, {}}.ReadRecord(reader.schema(), m);
    if (m.path.empty()) Fail(kCorrupt, "a record names no manifest");
    CheckCounts({m.bytes, m.added.files, m.existing.files, m.added.rows, m.existing.rows});
  });
  return manifests;
}

ManifestFile DescribeManifest(std::string_view bytes, const std::string& path,
                              int64_t snapshot_id) {
  return {.path = path,
          .bytes = std::ssize(bytes),
          .spec_id =
              static_cast<int>(GetInteger(avro::Reader(bytes).metadata(), "partition-spec-id", 0)),
          .min_sequence_number = 0,
          .added_snapshot_id = snapshot_id};
}

TableMetadata TableInHeader(std::string_view bytes, int spec_id) {
  const avro::Reader reader(bytes);
  const Schema schema = SchemaFromJson(ParseJson(GetText(reader.metadata(), "schema")));
  const Json fields = ParseJson(GetText(reader.metadata(), "partition-spec"));
  return {.current_schema_id = schema.id,
          .schemas = {schema},
          .specs = {SpecFromJson({{"spec-id", spec_id}, {"fields", fields}})}};
}

void ParseManifest(std::string_view bytes, const ManifestFile& manifest, const TableMetadata& table,
                   const EntryFilter& filter, const std::function<void(ManifestEntry&&)>& take) {
  const avro::Reader reader(bytes);
  const Fields partition_type = table.PartitionType(table.SpecById(manifest.spec_id));
  const std::set<int>* first_columns = filter.keep ? &filter.columns : nullptr;
  std::optional<int64_t> next_row_id = manifest.first_row_id;
  int64_t live_files = 0;

  reader.ForEach([&](Decoder& in) {
    Decoder again = in;
    ManifestEntry entry = ReadEntry({in, partition_type, first_columns}, reader.schema());
    const bool is_live = entry.status != EntryStatus::kDeleted;
    if (!is_live && !filter.with_deleted) return;
    if (is_live) ++live_files;
    // Files without a first row id inherit one in order, counting the files that the filter drops.
    const bool inherits = is_live && !entry.file.first_row_id;
    const auto first_row_id = inherits ? next_row_id : entry.file.first_row_id;
    if (next_row_id && inherits) next_row_id = CheckedIncrement(*next_row_id, entry.file.rows);
    if (filter.keep) {
      if (!filter.keep(entry.file)) return;
      entry = ReadEntry({again, partition_type}, reader.schema());
    }
    entry.file.first_row_id = first_row_id;
    Inherit(manifest, entry);
    take(std::move(entry));
  });

  // A file cut between two blocks is valid Avro. Some writers get the length wrong, and some the
  // counts, so a manifest is taken as truncated only if both fall short.
  if (std::ssize(bytes) < manifest.bytes &&
      (!manifest.added.files ||
       live_files < *manifest.added.files + manifest.existing.files.value_or(0))) {
    Fail(kCorrupt, "it has only {} of its {} bytes", bytes.size(), manifest.bytes);
  }
}

}  // namespace calve::inline format
