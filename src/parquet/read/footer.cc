#include "parquet/read/footer.h"

#include <arrow/memory_pool.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/schema.h>
#include <parquet/encoding.h>
#include <parquet/exception.h>
#include <parquet/geospatial/statistics.h>
#include <parquet/metadata.h>
#include <parquet/page_index.h>
#include <parquet/schema.h>
#include <parquet/statistics.h>

#include <algorithm>
#include <map>

#include "base/arithmetic.h"
#include "base/bytes.h"
#include "base/time/calendar.h"
#include "format/geo/crs.h"
#include "parquet/thrift.h"

namespace calve::parquet {
namespace {

namespace pq = ::parquet;
using pq::schema::GroupNode;
using pq::schema::Node;

constexpr int64_t kTrailerBytes = 8;

std::string ReadFooterBytes(storage::InputFile& file) {
  const int64_t size = file.Size();
  const int64_t guess = std::clamp(size, kTrailerBytes, 64 * kKiB);
  const std::string tail = file.ReadRange(size - guess, guess);
  if (tail.ends_with("PARE")) Fail(kUnsupported, "encryption is not supported");
  if (!tail.ends_with(kMagic)) Fail(kCorrupt, "it is cut short, or is not a Parquet file");
  const int64_t length = Load<uint32_t>(&tail[guess - kTrailerBytes]);
  if (length + kTrailerBytes <= guess) return tail.substr(guess - kTrailerBytes - length, length);
  return file.ReadRange(size - kTrailerBytes - length, length);
}

[[noreturn]] void FailOnDepth() {
  Fail(kUnsupported, "a column is nested more than {} levels deep", kMostNesting);
}

// Limits the schema's depth before Arrow builds its tree, which it does by unbounded recursion.
// Arrow takes the last schema if there are several, so this skims the whole footer.
void CheckDepth(std::string_view footer) {
  constexpr int kSchemaField = 2;
  constexpr int kChildrenField = 5;
  ThriftReader in(footer);
  std::vector<int64_t> awaited;  // For each open group, how many children are yet to come.
  const auto read_element = [&](ThriftType) {
    int64_t children = 0;
    in.Struct([&](int64_t id, ThriftType type) {
      if (id != kChildrenField || type != ThriftType::kI32) return false;
      children = std::max<int64_t>(in.ZigZag(), 0);
      return true;
    });
    if (!awaited.empty()) --awaited.back();
    awaited.push_back(children);
    while (!awaited.empty() && awaited.back() == 0) awaited.pop_back();
    // A list or a map is two groups.
    if (std::ssize(awaited) > (2 * kMostNesting) + 1) FailOnDepth();
  };
  in.Struct([&](int64_t id, ThriftType type) {
    if (id != kSchemaField || type != ThriftType::kList) return false;
    in.List(read_element);
    return true;
  });
}

class SchemaReader {
 public:
  std::vector<StoredField> Children(const Node& node, int definition) {
    const auto& group = static_cast<const GroupNode&>(node);
    std::vector<StoredField> fields;
    for (int i = 0; i < group.field_count(); ++i)
      fields.push_back(Read(*group.field(i), definition));
    return fields;
  }

 private:
  StoredField Start(const Node& node, int definition) const {
    if (definition > 2 * kMostNesting) FailOnDepth();
    return {.name = node.name(),
            .id = node.field_id() >= 0 ? std::optional(node.field_id()) : std::nullopt,
            .definition = static_cast<Level>(definition),
            .column = next_column_};
  }

  StoredField Read(const Node& node, int parent_definition) {
    if (!node.is_repeated())
      return ReadValue(node, parent_definition + (node.is_optional() ? 1 : 0));
    StoredField list = Start(node, parent_definition);
    list.nesting = TypeId::kList;
    list.children = {ReadValue(node, parent_definition + 1)};
    return list;
  }

  // Takes the node as one value, even if it repeats.
  StoredField ReadValue(const Node& node, int definition) {
    StoredField field = Start(node, definition);
    if (node.is_primitive()) {
      ++next_column_;
      return field;
    }
    const auto& group = static_cast<const GroupNode&>(node);
    if (group.field_count() == 0) Fail(kCorrupt, "the column '{}' has no fields", node.name());
    const Node* inner =
        group.field_count() == 1 && group.field(0)->is_repeated() ? group.field(0).get() : nullptr;
    const int inner_fields = inner != nullptr && inner->is_group()
                                 ? static_cast<const GroupNode*>(inner)->field_count()
                                 : 0;
    const bool is_map =
        node.logical_type()->is_map() || node.converted_type() == pq::ConvertedType::MAP_KEY_VALUE;
    if (is_map && inner_fields == 2) {
      field.nesting = TypeId::kMap;
      field.children = Children(*inner, definition + 1);
    } else if ((node.logical_type()->is_list() && inner != nullptr) ||
               (is_map && inner_fields == 1)) {
      // A map without values is a list of its keys.
      // In the older two-level lists, the repeated node is the element itself.
      const bool two_level =
          inner_fields != 1 || inner->name() == "array" || inner->name() == node.name() + "_tuple";
      field.nesting = TypeId::kList;
      field.children = two_level ? std::vector{ReadValue(*inner, definition + 1)}
                                 : Children(*inner, definition + 1);
    } else {
      field.nesting = TypeId::kStruct;
      field.is_variant = node.logical_type()->is_variant();
      field.children = Children(node, definition);
    }
    return field;
  }

  int next_column_ = 0;
};

int64_t NanosPerTick(const pq::LogicalType& type) {
  using Unit = pq::LogicalType::TimeUnit;
  if (type.is_date()) return kNanosPerSecond * kSecondsPerDay;
  if (!type.is_time() && !type.is_timestamp()) return 0;
  const auto unit = type.is_time() ? static_cast<const pq::TimeLogicalType&>(type).time_unit()
                                   : static_cast<const pq::TimestampLogicalType&>(type).time_unit();
  if (unit == Unit::NANOS) return 1;
  return unit == Unit::MICROS ? 1000 : 1'000'000;
}

StoredColumn Describe(const pq::ColumnDescriptor& column) {
  const pq::LogicalType& type = *column.logical_type();
  return {.physical = static_cast<Physical>(column.physical_type()),
          .length = column.type_length(),
          .is_unsigned = type.is_int() && !static_cast<const pq::IntLogicalType&>(type).is_signed(),
          .bits = type.is_int() ? static_cast<const pq::IntLogicalType&>(type).bit_width() : 0,
          .scale = type.is_decimal()
                       ? std::optional(static_cast<const pq::DecimalLogicalType&>(type).scale())
                       : std::nullopt,
          .nanos_per_tick = NanosPerTick(type),
          .max_definition = static_cast<Level>(column.max_definition_level()),
          .max_repetition = static_cast<Level>(column.max_repetition_level())};
}

Type SpatialTypeOf(const pq::LogicalType& logical, const Footer& footer) {
  constexpr std::string_view kInNote = "projjson:";
  const auto* geography = dynamic_cast<const pq::GeographyLogicalType*>(&logical);
  const auto edges =
      geography != nullptr ? ParseEdges(geography->algorithm_name()) : Edges::kSpherical;
  if (!edges) return {.id = TypeId::kForeign, .name = logical.ToString()};
  const std::string& crs = geography != nullptr
                               ? geography->crs()
                               : static_cast<const pq::GeometryLogicalType&>(logical).crs();
  const std::string note =
      crs.starts_with(kInNote) ? footer.NoteOf(crs.substr(kInNote.size())) : "";
  return {.id = geography != nullptr ? TypeId::kGeography : TypeId::kGeometry,
          .edges = *edges,
          .name = CrsFrom(note.empty() ? crs : note)};
}

std::optional<Box> BoxOf(const pq::ColumnChunkMetaData& chunk) {
  const auto statistics = chunk.is_geo_stats_set() ? chunk.geo_statistics() : nullptr;
  for (const int axis : {0, 1}) {
    if (!statistics || !statistics->dimension_valid()[axis] || statistics->dimension_empty()[axis])
      return std::nullopt;
  }
  const auto lower = statistics->lower_bound();
  const auto upper = statistics->upper_bound();
  const Box box{.x = {lower[0], upper[0]}, .y = {lower[1], upper[1]}};
  return box.IsKnown() ? std::optional(box) : std::nullopt;
}

Codec ToCodec(pq::Compression::type codec) {
  using enum pq::Compression::type;
  static const std::map<pq::Compression::type, Codec> kCodecs = {
      {UNCOMPRESSED, Codec::kNone},   {SNAPPY, Codec::kSnappy}, {GZIP, Codec::kGzip},
      {BROTLI, Codec::kBrotli},       {ZSTD, Codec::kZstd},     {LZ4, Codec::kLz4},
      {LZ4_HADOOP, Codec::kLz4Hadoop}};
  if (!kCodecs.contains(codec)) Fail(kUnsupported, "LZO compression is not supported");
  return kCodecs.at(codec);
}

std::string NameOf(Encoding encoding) {
  const int number = static_cast<int>(encoding);
  return number < pq::Encoding::UNDEFINED ? pq::EncodingToString(pq::Encoding::type(number))
                                          : Format("number {}", number);
}

// A valid page can exceed the cap too. If that counted as damage, a repair would give up its file.
void Decoding(Encoding encoding, const std::function<void()>& decode) {
  try {
    decode();
  } catch (const pq::ParquetStatusException& error) {
    if (!error.status().IsOutOfMemory()) throw;
    Fail(kUnsupported, "a page in the encoding {} needs too much memory", NameOf(encoding));
  }
}

template <class DataType>
Transcoder Transcode(const pq::ColumnDescriptor* column, Encoding encoding, std::string_view bytes,
                     int most_values) {
  using T = DataType::c_type;
  struct State {
    // Arrow makes room for as many lengths as the delta encodings say that they have. Without the
    // proxy, the cap would count all that the process holds.
    arrow::ProxyMemoryPool own{arrow::default_memory_pool()};
    arrow::CappedMemoryPool capped{&own, 512 * kMiB};
    std::unique_ptr<pq::TypedDecoder<DataType>> decoder;
    std::vector<T> values;
  };
  const auto state = std::make_shared<State>();
  state->decoder = pq::MakeTypedDecoder<DataType>(static_cast<pq::Encoding::type>(encoding), column,
                                                  &state->capped);
  Decoding(encoding, [&] {
    state->decoder->SetData(most_values, reinterpret_cast<const uint8_t*>(bytes.data()),
                            static_cast<int>(bytes.size()));
  });
  return [=](int count, std::string& plain) {
    std::vector<T>& values = state->values;
    values.resize(count);
    Decoding(encoding, [&] { values.resize(state->decoder->Decode(values.data(), count)); });
    if constexpr (std::is_same_v<T, pq::ByteArray>) {
      for (const T& value : values)
        plain.append(BytesOf(value.len)).append(std::string_view(value));
    } else if constexpr (std::is_same_v<T, pq::FixedLenByteArray>) {
      for (const T& value : values)
        plain.append(reinterpret_cast<const char*>(value.ptr), column->type_length());
    } else {
      plain.append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T));
    }
  };
}

}  // namespace

Footer::Footer(storage::InputFile& file) {
  const std::string bytes = ReadFooterBytes(file);
  CheckDepth(bytes);
  auto length = static_cast<uint32_t>(bytes.size());
  metadata_ = pq::FileMetaData::Make(bytes.data(), &length);
  if (metadata_->is_encryption_algorithm_set()) Fail(kUnsupported, "encryption is not supported");
  const pq::SchemaDescriptor& schema = *metadata_->schema();
  fields_ = SchemaReader().Children(*schema.group_node(), 0);
  for (int i = 0; i < schema.num_columns(); ++i) columns_.push_back(Describe(*schema.Column(i)));
  for (int i = 0; i < metadata_->num_row_groups(); ++i) {
    const int64_t rows = metadata_->RowGroup(i)->num_rows();
    if (rows < 0) Fail(kCorrupt, "a row group has {} rows", rows);
    CheckCounts({rows, first_rows_.back()});
    first_rows_.push_back(first_rows_.back() + rows);
  }
  // Early versions of the Rust writer left the total at 0.
  if (first_rows_.back() != metadata_->num_rows() && metadata_->num_rows() != 0)
    Fail(kCorrupt, "its row counts disagree");
}

std::shared_ptr<arrow::Schema> Footer::OriginalSchema() const {
  std::shared_ptr<arrow::Schema> schema;
  const auto& key_values = metadata_->key_value_metadata();
  if (!key_values || !key_values->Contains("ARROW:schema")) return nullptr;
  const arrow::Status status = pq::arrow::FromParquetSchema(
      metadata_->schema(), pq::ArrowReaderProperties(), key_values, &schema);
  return status.ok() ? schema : nullptr;
}

bool Footer::IsByCalve() const { return metadata_->created_by().starts_with("calve version "); }

std::string Footer::NoteOf(std::string_view key) const {
  const auto& notes = metadata_->key_value_metadata();
  return notes ? notes->Get(key).ValueOr("") : "";
}

Type Footer::TypeOf(int index) const {
  using enum TypeId;
  const StoredColumn& column = columns_[index];
  const pq::LogicalType& type = *metadata_->schema()->Column(index)->logical_type();
  const auto foreign = [](const char* name) { return Type{.id = kForeign, .name = name}; };
  const bool has_nanos = column.nanos_per_tick == 1;
  if (column.physical == Physical::kInt96) return foreign("int96");
  if (type.is_float16()) return foreign("float16");
  if (type.is_interval()) return foreign("interval");
  if (type.is_geometry() || type.is_geography()) return SpatialTypeOf(type, *this);
  if (type.is_null()) return Primitive(kUnknown);
  if (type.is_string() || type.is_enum() || type.is_JSON()) return Primitive(kString);
  if (type.is_UUID()) return Primitive(kUuid);
  if (type.is_date()) return Primitive(kDate);
  if (type.is_time()) return has_nanos ? foreign("time_ns") : Primitive(kTime);
  if (type.is_timestamp()) {
    if (static_cast<const pq::TimestampLogicalType&>(type).is_adjusted_to_utc())
      return Primitive(has_nanos ? kTimestampTzNs : kTimestampTz);
    return Primitive(has_nanos ? kTimestampNs : kTimestamp);
  }
  if (type.is_decimal()) {
    const int digits = static_cast<const pq::DecimalLogicalType&>(type).precision();
    return digits <= kMostDecimalDigits ? Decimal(digits, *column.scale) : foreign("decimal256");
  }
  if (column.is_unsigned) {
    const int bits = static_cast<const pq::IntLogicalType&>(type).bit_width();
    return bits == 64 ? Decimal(20, 0) : Primitive(bits == 32 ? kLong : kInt);
  }
  if (column.physical == Physical::kFixed) return {.id = kFixed, .length = column.length};
  constexpr std::array kPlain = {kBoolean, kInt, kLong, kForeign, kFloat, kDouble, kBinary};
  return Primitive(kPlain[static_cast<int>(column.physical)]);
}

Chunk Footer::ChunkOf(int row_group, int column) const {
  const auto chunk = metadata_->RowGroup(row_group)->ColumnChunk(column);
  const int64_t dictionary = chunk->has_dictionary_page() ? chunk->dictionary_page_offset() : 0;
  CheckCounts({chunk->data_page_offset(), chunk->total_compressed_size(),
               chunk->total_uncompressed_size(), chunk->num_values()});
  return {.offset = dictionary > 0 ? std::min(dictionary, chunk->data_page_offset())
                                   : chunk->data_page_offset(),
          .bytes = chunk->total_compressed_size(),
          .raw_bytes = chunk->total_uncompressed_size(),
          .values = chunk->num_values(),
          .codec = ToCodec(chunk->compression())};
}

StoredBounds Footer::ChunkBounds(int row_group, int column) const {
  const auto chunk = metadata_->RowGroup(row_group)->ColumnChunk(column);
  // Arrow knows which old writers' statistics are wrong, and hides them.
  const auto statistics = chunk->encoded_statistics();
  StoredBounds bounds{.box = BoxOf(*chunk)};
  if (!statistics) return bounds;
  if (statistics->has_min) bounds.lower = statistics->min();
  if (statistics->has_max) bounds.upper = statistics->max();
  bounds.are_exact =
      statistics->is_min_value_exact == true && statistics->is_max_value_exact == true;
  if (statistics->has_null_count) bounds.nulls = statistics->null_count;
  bounds.may_have_nulls = bounds.nulls != 0;
  bounds.only_nulls = bounds.nulls == chunk->num_values();
  return bounds;
}

std::optional<int64_t> Footer::BloomFilterOffset(int row_group, int column) const {
  const auto offset = metadata_->RowGroup(row_group)->ColumnChunk(column)->bloom_filter_offset();
  CheckCounts({offset});
  return offset > 0 ? offset : std::nullopt;
}

std::vector<StoredBounds> Footer::PageBounds(storage::InputFile& file, int row_group,
                                             int column) const {
  const auto chunk = metadata_->RowGroup(row_group)->ColumnChunk(column);
  const auto bounds_at = chunk->GetColumnIndexLocation();
  const auto rows_at = chunk->GetOffsetIndexLocation();
  if (!bounds_at || !rows_at || !chunk->is_stats_set()) return {};
  const std::string bounds_bytes = file.ReadRange(bounds_at->offset, bounds_at->length);
  const std::string rows_bytes = file.ReadRange(rows_at->offset, rows_at->length);
  const pq::ReaderProperties& properties = pq::default_reader_properties();
  const auto bounds = pq::ColumnIndex::Make(*metadata_->schema()->Column(column),
                                            bounds_bytes.data(), bounds_at->length, properties);
  const auto rows = pq::OffsetIndex::Make(rows_bytes.data(), rows_at->length, properties);

  std::vector<StoredBounds> pages;
  for (const pq::PageLocation& location : rows->page_locations()) {
    const size_t i = pages.size();
    const bool in_order =
        i == 0 ? location.first_row_index == 0 : location.first_row_index >= pages.back().first_row;
    if (!in_order || location.first_row_index > Rows(row_group))
      Fail(kCorrupt, "its page index is out of order");
    StoredBounds& page = pages.emplace_back(StoredBounds{.first_row = location.first_row_index});
    page.may_have_nulls = !bounds->has_null_counts() || bounds->null_counts().at(i) != 0;
    if (bounds->null_pages().at(i)) {
      // Some writers also mark a page as null when they merely have no bounds for it.
      page.only_nulls = bounds->has_null_counts() && i + 1 < rows->page_locations().size() &&
                        bounds->null_counts()[i] ==
                            rows->page_locations()[i + 1].first_row_index - page.first_row;
    } else {
      page.lower = bounds->encoded_min_values().at(i);
      page.upper = bounds->encoded_max_values().at(i);
    }
  }
  return pages;
}

Transcoder Footer::ToPlain(int column, Encoding encoding, std::string_view bytes,
                           int most_values) const {
  static const std::map<Physical, decltype(&Transcode<pq::Int32Type>)> kTranscoders = {
      {Physical::kInt32, Transcode<pq::Int32Type>},
      {Physical::kInt64, Transcode<pq::Int64Type>},
      {Physical::kFloat, Transcode<pq::FloatType>},
      {Physical::kDouble, Transcode<pq::DoubleType>},
      {Physical::kByteArray, Transcode<pq::ByteArrayType>},
      {Physical::kFixed, Transcode<pq::FLBAType>}};
  const auto found = kTranscoders.find(columns_[column].physical);
  if (found == kTranscoders.end())
    Fail(kUnsupported, "INT96 timestamps in the encoding {} are not supported", NameOf(encoding));
  return found->second(metadata_->schema()->Column(column), encoding, bytes, most_values);
}

}  // namespace calve::parquet
