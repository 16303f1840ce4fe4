#include "format/manifest_reader.h"

#include <algorithm>

#include "base/checked.h"
#include "format/avro.h"

namespace calve {
namespace {

using avro::Decoder;
using avro::Node;

// The field of a record that has this id, and the variable or function that takes its value.
template <int kId, class Target>
struct Member {
  Target& target;
};

template <int kId, class Target>
Member<kId, std::remove_reference_t<Target>> At(Target&& target) {
  return {target};
}

template <class T>
void Read(Decoder& in, const Node& type, T& target) {
  if constexpr (std::is_invocable_v<T, const Node&>) {
    target(type);
  } else if constexpr (std::is_same_v<T, std::string>) {
    target = in.Bytes(type);
  } else if constexpr (std::is_enum_v<T>) {
    const int64_t number = in.Integer(type);
    if (number < 0 || number > 2)
      Fail(kCorrupt, "an entry has the unknown status or content {}", number);
    target = static_cast<T>(number);
  } else if constexpr (std::is_integral_v<T>) {
    target = static_cast<T>(in.Integer(type));
  } else if constexpr (std::is_same_v<T, std::vector<int64_t>>) {
    in.Array(type, [&](const Node& item) { target.push_back(in.Integer(item)); });
  } else {
    Read(in, type, target.emplace());
  }
}

// Skips the record's other fields.
template <int... kIds, class... Targets>
void ReadRecord(Decoder& in, const Node& record, Member<kIds, Targets>... members) {
  in.Record(record, [&](int id, const Node& type) {
    if (!((id == kIds && (Read(in, type, members.target), true)) || ...)) in.Skip(type);
  });
}

ManifestFile ReadManifestFile(Decoder& in, const Node& record) {
  ManifestFile m{.min_sequence_number = 0};
  const auto read_summary = [&](const Node& type) {
    PartitionSummary& summary = m.partitions.emplace_back();
    ReadRecord(in, type, At<509>(summary.contains_null), At<518>(summary.contains_nan),
               At<510>(summary.lower), At<511>(summary.upper));
  };
  ReadRecord(in, record, At<500>(m.path), At<501>(m.bytes), At<502>(m.spec_id),
             At<517>(m.holds_deletes), At<515>(m.sequence_number), At<516>(m.min_sequence_number),
             At<503>(m.added_snapshot_id), At<504>(m.added.files), At<505>(m.existing.files),
             At<506>(m.deleted.files), At<512>(m.added.rows), At<513>(m.existing.rows),
             At<514>(m.deleted.rows), At<519>(m.key_metadata), At<520>(m.first_row_id),
             At<507>([&](const Node& type) { in.Array(type, read_summary); }));
  if (m.path.empty()) Fail(kCorrupt, "a record names no manifest");
  CheckCounts({m.bytes, m.added.files, m.existing.files, m.added.rows, m.existing.rows});
  return m;
}

// Goes by the type in the file, which may be one that the column was promoted from.
Value ReadPartitionValue(Decoder& in, const Node& node, const Type& type) {
  switch (node.kind) {
    case Node::kBoolean:
      return in.Integer(node) != 0;
    case Node::kInt:
      return type.IsTimestamp() ? FromBytes(BytesOf(static_cast<int32_t>(in.Integer(node))), type)
                                : in.Integer(node);
    case Node::kLong:
      return in.Integer(node);
    case Node::kFloat:
      return double{in.Fixed<float>()};
    case Node::kDouble:
      return in.Fixed<double>();
    default:
      break;
  }
  const std::string_view bytes = in.Bytes(node);
  if (type.id == TypeId::kDecimal) return LoadBigEndian(bytes);
  return type.id == TypeId::kUuid && bytes.size() == 36 ? FromText(bytes, type)
                                                        : std::string(bytes);
}

// A value of another kind would be compared, and handed out, as if it were of this type.
bool IsOfType(const Value& value, const Type& type) {
  if (IsNull(value) || type.id > TypeId::kBinary) return true;
  if (const auto* bytes = std::get_if<std::string>(&value))
    return type.id >= TypeId::kString && (type.length == 0 || type.length == std::ssize(*bytes));
  if (const auto* number = std::get_if<int64_t>(&value))
    return (type.IsInteger() || (type.id >= TypeId::kDate && type.id < TypeId::kString)) &&
           InRange(*number, type);
  if (std::holds_alternative<bool>(value)) return type.id == TypeId::kBoolean;
  return std::holds_alternative<double>(value) ? type.IsFloating() : type.id == TypeId::kDecimal;
}

class EntryReader {
 public:
  // Decodes the statistics of `columns`, or of all if that is nullptr.
  EntryReader(const Fields& partition_type, const std::set<int>* columns)
      : partition_type_(partition_type), columns_(columns) {}

  ManifestEntry Read(Decoder& in, const Node& record) const {
    ManifestEntry entry;
    ReadRecord(in, record, At<0>(entry.status), At<1>(entry.snapshot_id),
               At<3>(entry.sequence_number), At<4>(entry.file_sequence_number),
               At<2>([&](const Node& type) { ReadFile(in, type, entry.file); }));
    if (entry.file.path.empty()) Fail(kCorrupt, "an entry names no file");
    CheckCounts({entry.file.rows, entry.file.bytes, entry.file.content_size});
    return entry;
  }

 private:
  void ReadFile(Decoder& in, const Node& record, DataFile& file) const {
    file.partition.resize(partition_type_.size());
    const auto stats = [&](auto member) {
      return [&, member](const Node& type) { ReadStats(in, type, file, member); };
    };
    ReadRecord(in, record, At<134>(file.content), At<100>(file.path), At<101>(file.format),
               At<102>([&](const Node& type) { ReadPartition(in, type, file.partition); }),
               At<103>(file.rows), At<104>(file.bytes), At<108>(stats(&ColumnStats::bytes)),
               At<109>(stats(&ColumnStats::values)), At<110>(stats(&ColumnStats::nulls)),
               At<137>(stats(&ColumnStats::nans)), At<125>(stats(&ColumnStats::lower)),
               At<128>(stats(&ColumnStats::upper)), At<131>(file.key_metadata),
               At<132>(file.split_offsets), At<135>(file.equality_ids), At<140>(file.sort_order_id),
               At<142>(file.first_row_id), At<143>(file.referenced_data_file),
               At<144>(file.content_offset), At<145>(file.content_size));
  }

  // Early writers numbered partition fields anew in each manifest, so where the ids differ from
  // the spec's, the order counts. DuckDB adds the fields of the table's other specs, as nulls.
  void ReadPartition(Decoder& in, const Node& record, Values& tuple) const {
    const auto refuse = [&] {
      Fail(kCorrupt, "its partition tuples do not fit partition spec's {} fields", tuple.size());
    };
    const bool by_id = std::ranges::all_of(partition_type_, [&](const Field& field) {
      return std::ranges::count(record.children, field.id, &Node::field_id) == 1;
    });
    if (record.kind != Node::kRecord || (!by_id && record.children.size() != tuple.size()))
      refuse();
    for (size_t i = 0; i < record.children.size(); ++i) {
      const Node& type = in.Branch(record.children[i]);
      if (type.kind == Node::kNull) continue;
      const size_t at =
          by_id ? std::ranges::find(partition_type_, record.children[i].field_id, &Field::id) -
                      partition_type_.begin()
                : i;
      if (at == tuple.size()) refuse();
      const Field& field = partition_type_[at];
      tuple[at] = ReadPartitionValue(in, type, field.type);
      if (!IsOfType(tuple[at], field.type))
        Fail(kCorrupt, "a value of the partition field '{}' is no {}", field.name,
             ToString(field.type));
    }
  }

  template <class T>
  void ReadStats(Decoder& in, const Node& map, DataFile& file,
                 std::optional<T> ColumnStats::* member) const {
    in.Array(map, [&](const Node& pair) {
      if (pair.children.size() != 2) Fail(kCorrupt, "its statistics are not pairs");
      const auto id = static_cast<int>(in.Integer(pair.children[0]));
      const Node& type = in.Branch(pair.children[1]);
      if (type.kind == Node::kNull) return;
      const auto value = [&] {
        if constexpr (std::is_same_v<T, int64_t>)
          return in.Integer(type);
        else
          return in.Bytes(type);
      }();
      if (columns_ != nullptr && !columns_->contains(id)) return;
      auto stats = std::ranges::lower_bound(file.stats, id, {}, &ColumnStats::id);
      if (stats == file.stats.end() || stats->id != id)
        stats = file.stats.insert(stats, {.id = id});
      (*stats).*member = value;
    });
  }

  const Fields& partition_type_;
  const std::set<int>* columns_;
};

}  // namespace

const ColumnStats* DataFile::StatsOf(int id) const {
  const auto found = std::ranges::lower_bound(stats, id, {}, &ColumnStats::id);
  return found != stats.end() && found->id == id ? &*found : nullptr;
}

ManifestFiles ParseManifestList(std::string_view bytes) {
  const avro::Reader reader(bytes);
  ManifestFiles manifests;
  reader.ForEach([&](Decoder& in) { manifests.push_back(ReadManifestFile(in, reader.schema())); });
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

void ParseManifest(std::string_view bytes, const ManifestFile& manifest, const TableMetadata& table,
                   const EntryFilter& filter, const std::function<void(ManifestEntry&&)>& take) {
  const avro::Reader reader(bytes);
  const Fields partition_type = table.PartitionType(table.SpecById(manifest.spec_id));
  const EntryReader whole(partition_type, nullptr);
  const EntryReader brief(partition_type, filter.keep ? &filter.columns : nullptr);
  std::optional<int64_t> next_row_id = manifest.first_row_id;
  int64_t live_files = 0;

  reader.ForEach([&](Decoder& in) {
    Decoder again = in;
    ManifestEntry entry = brief.Read(in, reader.schema());
    if (entry.status == EntryStatus::kDeleted) return;
    ++live_files;
    const auto first_row_id = entry.file.first_row_id ? entry.file.first_row_id : next_row_id;
    if (next_row_id && !entry.file.first_row_id)
      next_row_id = Advanced(*next_row_id, entry.file.rows);
    if (filter.keep) {
      if (!filter.keep(entry.file)) return;
      entry = whole.Read(again, reader.schema());
    }
    entry.file.spec_id = manifest.spec_id;
    entry.file.first_row_id = first_row_id;
    entry.snapshot_id = entry.snapshot_id.value_or(manifest.added_snapshot_id);
    entry.sequence_number = entry.sequence_number.value_or(manifest.sequence_number);
    if (!entry.file_sequence_number &&
        (entry.status == EntryStatus::kAdded || manifest.sequence_number == 0)) {
      entry.file_sequence_number = manifest.sequence_number;
    }
    take(std::move(entry));
  });

  // A file cut between two blocks is valid Avro. Some writers get the length wrong, and some the
  // counts, so only both together prove it.
  if (std::ssize(bytes) < manifest.bytes &&
      (!manifest.added.files ||
       live_files < *manifest.added.files + manifest.existing.files.value_or(0))) {
    Fail(kCorrupt, "it has only {} of its {} bytes", bytes.size(), manifest.bytes);
  }
}

}  // namespace calve
