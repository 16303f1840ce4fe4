#include "format/manifest_reader.h"

#include <algorithm>

#include "format/avro.h"

namespace calve {
namespace {

using avro::Decoder;
using avro::Node;

PartitionSummary ReadSummary(Decoder& in, const Node& record) {
  PartitionSummary summary;
  in.Record(record, [&](int id, const Node& type) {
    switch (id) {
      case 509:
        summary.contains_null = in.Integer(type) != 0;
        break;
      case 518:
        summary.contains_nan = in.Integer(type) != 0;
        break;
      case 510:
        summary.lower = in.Bytes(type);
        break;
      case 511:
        summary.upper = in.Bytes(type);
        break;
      default:
        in.Skip(type);
    }
  });
  return summary;
}

ManifestFile ReadManifestFile(Decoder& in, const Node& record) {
  ManifestFile manifest{.min_sequence_number = 0};
  in.Record(record, [&](int id, const Node& type) {
    switch (id) {
      case 500:
        manifest.path = in.Bytes(type);
        break;
      case 501:
        manifest.bytes = in.Integer(type);
        break;
      case 502:
        manifest.spec_id = static_cast<int>(in.Integer(type));
        break;
      case 517:
        manifest.holds_deletes = in.Integer(type) != 0;
        break;
      case 515:
        manifest.sequence_number = in.Integer(type);
        break;
      case 516:
        manifest.min_sequence_number = in.Integer(type);
        break;
      case 503:
        manifest.added_snapshot_id = in.Integer(type);
        break;
      case 504:
        manifest.added.files = in.Integer(type);
        break;
      case 505:
        manifest.existing.files = in.Integer(type);
        break;
      case 506:
        manifest.deleted.files = in.Integer(type);
        break;
      case 512:
        manifest.added.rows = in.Integer(type);
        break;
      case 513:
        manifest.existing.rows = in.Integer(type);
        break;
      case 514:
        manifest.deleted.rows = in.Integer(type);
        break;
      case 519:
        manifest.key_metadata = in.Bytes(type);
        break;
      case 520:
        manifest.first_row_id = in.Integer(type);
        break;
      case 507:
        in.Array(type,
                 [&](const Node& item) { manifest.partitions.push_back(ReadSummary(in, item)); });
        break;
      default:
        in.Skip(type);
    }
  });
  if (manifest.path.empty()) Fail(kCorrupt, "a record names no manifest");
  return manifest;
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

class EntryReader {
 public:
  // Decodes the statistics of `columns`, or of all if that is nullptr.
  EntryReader(const Fields& partition_type, const std::set<int>* columns)
      : partition_type_(partition_type), columns_(columns) {}

  ManifestEntry Read(Decoder& in, const Node& record) const {
    ManifestEntry entry;
    in.Record(record, [&](int id, const Node& type) {
      switch (id) {
        case 0:
          entry.status = static_cast<EntryStatus>(Choice(in, type));
          break;
        case 1:
          entry.snapshot_id = in.Integer(type);
          break;
        case 3:
          entry.sequence_number = in.Integer(type);
          break;
        case 4:
          entry.file_sequence_number = in.Integer(type);
          break;
        case 2:
          ReadFile(in, type, entry.file);
          break;
        default:
          in.Skip(type);
      }
    });
    if (entry.file.path.empty()) Fail(kCorrupt, "an entry names no file");
    return entry;
  }

 private:
  static int Choice(Decoder& in, const Node& type) {
    const int64_t number = in.Integer(type);
    if (number < 0 || number > 2)
      Fail(kCorrupt, "an entry has the unknown status or content {}", number);
    return static_cast<int>(number);
  }

  void ReadFile(Decoder& in, const Node& record, DataFile& file) const {
    file.partition.resize(partition_type_.size());
    const auto read_list = [&](const Node& type, std::vector<int64_t>& list) {
      in.Array(type, [&](const Node& item) { list.push_back(in.Integer(item)); });
    };
    in.Record(record, [&](int id, const Node& type) {
      switch (id) {
        case 134:
          file.content = static_cast<Content>(Choice(in, type));
          break;
        case 100:
          file.path = in.Bytes(type);
          break;
        case 101:
          file.format = in.Bytes(type);
          break;
        case 102:
          ReadPartition(in, type, file.partition);
          break;
        case 103:
          file.rows = in.Integer(type);
          break;
        case 104:
          file.bytes = in.Integer(type);
          break;
        case 108:
          ReadStats(in, type, file, &ColumnStats::bytes);
          break;
        case 109:
          ReadStats(in, type, file, &ColumnStats::values);
          break;
        case 110:
          ReadStats(in, type, file, &ColumnStats::nulls);
          break;
        case 137:
          ReadStats(in, type, file, &ColumnStats::nans);
          break;
        case 125:
          ReadStats(in, type, file, &ColumnStats::lower);
          break;
        case 128:
          ReadStats(in, type, file, &ColumnStats::upper);
          break;
        case 131:
          file.key_metadata = in.Bytes(type);
          break;
        case 132:
          read_list(type, file.split_offsets);
          break;
        case 135:
          read_list(type, file.equality_ids);
          break;
        case 140:
          file.sort_order_id = in.Integer(type);
          break;
        case 142:
          file.first_row_id = in.Integer(type);
          break;
        case 143:
          file.referenced_data_file = in.Bytes(type);
          break;
        case 144:
          file.content_offset = in.Integer(type);
          break;
        case 145:
          file.content_size = in.Integer(type);
          break;
        default:
          in.Skip(type);
      }
    });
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
      tuple[at] = ReadPartitionValue(in, type, partition_type_[at].type);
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
    if (next_row_id && !entry.file.first_row_id) *next_row_id += entry.file.rows;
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
