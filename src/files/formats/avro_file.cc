#include "base/threads/interrupt.h"
#include "base/time/calendar.h"
#include "files/formats/rowwise.h"
#include "format/manifest/avro.h"

namespace calve::files {
namespace {

using avro::Node;
using columns::StoredField;

constexpr int64_t kMostHeaderBytes = 4 * kMiB;
// A row group is a run of blocks that reaches either of these.
constexpr int64_t kRowGroupBytes = kMiB;
constexpr int64_t kRowGroupRows = 128 * kKiB;

// Iceberg has unions only to make a type optional.
const Node& WithoutNull(const Node& node) {
  if (node.kind != Node::kUnion) return node;
  const auto is_value = [](const Node& branch) { return branch.kind != Node::kNull; };
  return std::ranges::count_if(node.children, is_value) == 1
             ? *std::ranges::find_if(node.children, is_value)
             : node;
}

std::string AttributeOf(const Node& node, std::string_view key) {
  return node.annotations ? GetText(node.annotations->attributes, key) : "";
}

// What an Avro type's annotations mean for its values.
struct Meaning {
  size_t position = 0;  // Among the fields of its record.
  int64_t nanos_per_tick = 0;
  std::optional<int> scale;
  const Strings* symbols = nullptr;
};

Meaning MeaningOf(const Node& node, size_t position) {
  const std::string logical = AttributeOf(node, "logicalType");
  Meaning meaning{.position = position};
  if (logical == "date") meaning.nanos_per_tick = kNanosPerSecond * kSecondsPerDay;
  if (logical.ends_with("-millis")) meaning.nanos_per_tick = 1'000'000;
  if (logical.ends_with("-micros")) meaning.nanos_per_tick = 1000;
  if (logical.ends_with("-nanos")) meaning.nanos_per_tick = 1;
  if (logical == "decimal")
    meaning.scale = ParseNumber<int>(AttributeOf(node, "scale")).value_or(0);
  if (node.kind == Node::kInt && !node.annotations->members.empty())
    meaning.symbols = &node.annotations->members;
  return meaning;
}

class AvroFile final : public RowwiseFile {
 public:
  AvroFile(std::shared_ptr<storage::InputFile> file, const NameMapping* mapping,
           std::map<int, Value> constants)
      : file_(std::move(file)),
        start_(file_->ReadRange(0, std::min(file_->Size(), kMostHeaderBytes))),
        reader_(ReadHeader()),
        schema_(DescribeRoot(), mapping, std::move(constants)) {
    FindRowGroups();
  }

  const columns::StoredSchema& schema() const override { return schema_; }

 private:
  avro::Reader ReadHeader() const {
    try {
      return avro::Reader(start_);
    } catch (const Error& error) {
      if (file_->Size() <= kMostHeaderBytes || !Contains(error.what(), "ends in the middle")) throw;
      Fail(kUnsupported, "its header is longer than {} MiB", kMostHeaderBytes / kMiB);
    }
  }

  std::vector<StoredField> DescribeRoot() {
    if (reader_.schema().kind != Node::kRecord) Fail(kCorrupt, "its rows are no records");
    return Describe(reader_.schema(), 0).children;
  }

  StoredField Describe(const Node& declared, size_t position) {
    const Node& node = WithoutNull(declared);
    StoredField field{
        .id = declared.field_id >= 0 ? std::optional(declared.field_id) : std::nullopt,
        .column = static_cast<int>(meanings_.size())};
    meanings_.push_back(MeaningOf(node, position));
    if (node.kind == Node::kRecord) {
      field.nesting = TypeId::kStruct;
      for (size_t i = 0; i < node.children.size(); ++i) {
        field.children.push_back(Describe(node.children[i], i));
        field.children.back().name = node.annotations->members[i];
      }
    } else if (node.kind == Node::kMap) {
      field.nesting = TypeId::kMap;
      field.children.push_back(Describe({.kind = Node::kBytes}, 0));
      field.children.push_back(Describe(node.children[0], 1));
    } else if (node.kind == Node::kArray) {
      // A map whose keys are not strings is an array of pairs.
      StoredField item = Describe(node.children[0], 0);
      const bool is_map = AttributeOf(node, "logicalType") == "map" &&
                          node.children[0].kind == Node::kRecord && item.children.size() == 2;
      field.nesting = is_map ? TypeId::kMap : TypeId::kList;
      field.children = is_map ? std::move(item.children) : std::vector{std::move(item)};
    }
    return field;
  }

  // Only its blocks tell how many rows a file has, so this walks from each to the next.
  void FindRowGroups() {
    constexpr int64_t kMostPrefixBytes = 20;  // A block's count of records and its size.
    std::string later;
    std::string_view window = start_;
    int64_t window_end = std::ssize(window);
    offsets_ = {window_end - std::ssize(reader_.blocks())};
    for (int64_t at = offsets_[0], rows = 0, size = file_->Size(); at < size;) {
      if (std::min(at + kMostPrefixBytes, size) > window_end) {
        CheckInterrupt();
        window = later = file_->ReadRange(at, std::min(size - at, kMostHeaderBytes));
        window_end = at + std::ssize(window);
      }
      ByteReader in(window.substr(window.size() - (window_end - at)));
      const int64_t records = in.ZigZag();
      const int64_t bytes = in.ZigZag();
      if (bytes < 0 || bytes > size || records < 0 || records > INT32_MAX)
        Fail(kCorrupt, "a block has the wrong size");
      at = window_end - std::ssize(in.rest()) + bytes + int64_t{avro::kSyncBytes};
      rows += records;
      if (at > size) Fail(kCorrupt, "it is cut short");
      if (at < size && at - offsets_.back() < kRowGroupBytes && rows < kRowGroupRows) continue;
      offsets_.push_back(at);
      AddRowGroup(std::exchange(rows, 0));
    }
  }

  RunDecoder Decode(int row_group, std::vector<FieldSink>& columns) const override {
    return [this, row_group, &columns] {
      const int64_t offset = offsets_[row_group];
      const std::string blocks = file_->ReadRange(offset, offsets_[row_group + 1] - offset);
      reader_.ForEachIn(blocks,
                        [&](avro::Decoder& in) { ReadFields(in, reader_.schema(), columns); });
      return Rows(row_group);
    };
  }

  // The sinks are in the order of the record's fields.
  void ReadFields(avro::Decoder& in, const Node& record, std::vector<FieldSink>& sinks) const {
    auto sink = sinks.begin();
    for (size_t i = 0; i < record.children.size(); ++i) {
      const auto is_wanted = [&] {
        return sink != sinks.end() && meanings_[sink->column()].position == i;
      };
      if (!is_wanted()) in.Skip(record.children[i]);
      for (const avro::Decoder start = in; is_wanted(); ++sink)
        Read(in = start, record.children[i], *sink);
    }
  }

  void Read(avro::Decoder& in, const Node& declared, FieldSink& sink) const {
    const Node& node = in.Branch(declared);
    if (node.kind == Node::kNull) return sink.AddNull();
    sink.Require(&node == &WithoutNull(declared));
    if (sink.IsNested()) return ReadNested(in, node, sink);
    const Meaning& meaning = meanings_[sink.column()];
    if (node.kind == Node::kBoolean) return sink.AddBoolean(in.Integer(node) != 0);
    if (node.kind == Node::kFloat) return sink.AddFloating(in.Fixed<float>(), true);
    if (node.kind == Node::kDouble) return sink.AddFloating(in.Fixed<double>(), false);
    if (node.kind == Node::kBytes || node.kind == Node::kFixed) {
      const std::string_view bytes = in.Bytes(node);
      if (!meaning.scale) return sink.AddBytes(bytes);
      sink.Require(!bytes.empty() && bytes.size() <= sizeof(Int128));
      return sink.AddDecimal(LoadBigEndian(bytes), *meaning.scale);
    }
    const int64_t number = in.Integer(node);
    if (meaning.symbols != nullptr) return sink.AddBytes(meaning.symbols->at(number));
    if (meaning.nanos_per_tick == 0) return sink.AddInteger(number);
    sink.AddNanos(Int128{number} * meaning.nanos_per_tick);
  }

  void ReadNested(avro::Decoder& in, const Node& node, FieldSink& sink) const {
    std::vector<FieldSink>& parts = sink.children();
    sink.Begin();
    if (node.kind == Node::kRecord) {
      ReadFields(in, node, parts);
    } else if (node.kind == Node::kMap) {
      in.Map([&](std::string_view key) {
        parts[0].AddBytes(key);
        Read(in, node.children[0], parts[1]);
      });
    } else {
      while (int64_t count = in.BlockCount()) {
        while (count-- > 0) {
          if (parts.size() == 2)
            ReadFields(in, node.children[0], parts);
          else
            Read(in, node.children[0], parts[0]);
        }
      }
    }
    sink.End();
  }

  const std::shared_ptr<storage::InputFile> file_;
  const std::string start_;  // It has the header, into which `reader_` points.
  const avro::Reader reader_;
  std::vector<Meaning> meanings_;  // By StoredField::column.
  const columns::StoredSchema schema_;
  std::vector<int64_t> offsets_;  // Where each row group starts, and where the last ends.
};

}  // namespace

std::unique_ptr<StoredRows> OpenAvro(std::shared_ptr<storage::InputFile> file,
                                     const NameMapping* mapping, std::map<int, Value> constants) {
  return std::make_unique<AvroFile>(std::move(file), mapping, std::move(constants));
}

}  // namespace calve::files
