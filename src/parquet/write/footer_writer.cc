#include "parquet/write/footer_writer.h"

#include <algorithm>
#include <array>
#include <functional>
#include <optional>

#include "parquet/thrift.h"

namespace calve::parquet {
namespace {

using enum TypeId;

constexpr size_t kBoundLength = 64;
constexpr auto kEmptyStruct = [] {};

// A type's member of the union LogicalType, and its older ConvertedType.
struct Annotation {
  format::TypeId type;
  int logical;
  std::optional<int32_t> converted;
};
constexpr auto kAnnotations = std::to_array<Annotation>({
    {kString, 1, 0},
    {kMap, 2, 1},
    {kList, 3, 3},
    {kDecimal, 5, 5},
    {kDate, 6, 6},
    {kTime, 7, 8},
    {kTimestamp, 8, 10},
    {kTimestampTz, 8, 10},
    {kTimestampNs, 8, std::nullopt},
    {kTimestampTzNs, 8, std::nullopt},
    {kUuid, 14, std::nullopt},
    {kVariant, 16, std::nullopt},
    {kGeometry, 17, std::nullopt},
    {kGeography, 18, std::nullopt},
});

enum Repetition { kRequired, kOptional, kRepeated };
enum BoundaryOrder { kUnordered };

std::string PlainBound(const Value& value, const Type& type, bool is_upper) {
  if (const auto* bytes = std::get_if<std::string>(&value); bytes != nullptr && type.length == 0) {
    const bool is_text = type.id == kString;
    return is_upper ? UpperBound(*bytes, is_text, kBoundLength).value_or(*bytes)
                    : LowerBound(*bytes, is_text, kBoundLength);
  }
  const auto* unscaled = std::get_if<Int128>(&value);
  if (unscaled == nullptr) return ToBytes(value, type);
  if (PhysicalOf(type) == Physical::kFixed)
    return BigEndianBytes(*unscaled, DecimalBytes(type.precision));
  return std::string(BytesOf(*unscaled).substr(0, PhysicalOf(type) == Physical::kInt32 ? 4 : 8));
}

std::string ColumnIndex(std::span<const Page> pages, const Type& type) {
  ThriftWriter out;
  out.List(1, pages, [](const Page& page) { return IsNull(page.statistics.lower); })
      .List(2, pages,
            [&](const Page& page) { return PlainBound(page.statistics.lower, type, false); })
      .List(3, pages,
            [&](const Page& page) { return PlainBound(page.statistics.upper, type, true); })
      .Field(4, kUnordered)
      .List(5, pages, [](const Page& page) { return page.statistics.nulls; });
  return out.Finish();
}

std::string OffsetIndex(std::span<const Page> pages, int64_t offset) {
  ThriftWriter out;
  int64_t row = 0;
  out.List(1, pages, [&](const Page& page) {
    return [&] {
      const auto bytes = static_cast<int32_t>(page.header.size() + page.body.size());
      out.Field(1, offset).Field(2, bytes).Field(3, row);
      offset += bytes;
      row += page.rows;
    };
  });
  return out.Finish();
}

class TailWriter {
 public:
  TailWriter(Codec codec, int64_t offset) : codec_(codec), offset_(offset) {}

  std::string Write(const Fields& fields, const std::vector<Leaf>& leaves,
                    const std::vector<RowGroupSummary>& row_groups) {
    int64_t rows = 0;
    for (const RowGroupSummary& group : row_groups) {
      rows += group.rows;
      for (const ChunkSummary& chunk : group.chunks)
        column_index_bytes_ += std::ssize(chunk.column_index);
    }
    elements_.emplace_back([&] { out_.Field(4, "table").Field(5, CountStored(fields)); });
    AddElements(fields);
    out_.Field(1, int32_t{1})
        .List(2, elements_, std::identity())
        .Field(3, rows)
        .List(4, row_groups,
              [&](const RowGroupSummary& group) { return [&] { WriteRowGroup(group, leaves); }; })
        .Field(6, "calve version " CALVE_VERSION " (build release)")
        // column_orders: every column has the order that its type defines.
        .List(7, leaves, [&](const Leaf&) { return [&] { out_.Field(1, kEmptyStruct); }; });
    const std::string footer = out_.Finish();
    return Format("{}{}{}{}{}", column_indexes_, offset_indexes_, footer,
                  BytesOf(static_cast<uint32_t>(footer.size())), kMagic);
  }

 private:
  static int32_t CountStored(const Fields& fields) {
    return static_cast<int32_t>(
        std::ranges::count_if(fields, [](const Field& f) { return f.type.id != kUnknown; }));
  }

  void AddElements(const Fields& fields) {
    for (const Field& field : fields) {
      const Type& type = field.type;
      if (type.id == kUnknown) continue;
      if (type.IsNested() && CountStored(type.fields) < (type.id == kMap ? 2 : 1)) {
        Fail(kUnsupported, "Parquet cannot store column '{}', which is {}", field.name,
             ToString(type));
      }
      elements_.emplace_back([&] { WriteElement(field); });
      if (type.id == kList || type.id == kMap) {
        elements_.emplace_back([&] {
          out_.Field(3, kRepeated)
              .Field(4, type.id == kList ? "list" : "key_value")
              .Field(5, CountStored(type.fields));
        });
      }
      AddElements(type.fields);
    }
  }

  void WriteElement(const Field& field) {
    const Type& type = field.type;
    if (type.fields.empty()) {
      out_.Field(1, PhysicalOf(type));
      if (PhysicalOf(type) == Physical::kFixed)
        out_.Field(2, type.id == kDecimal ? DecimalBytes(type.precision) : type.length);
    }
    out_.Field(3, field.required ? kRequired : kOptional).Field(4, field.name);
    if (!type.fields.empty())
      out_.Field(5, type.id == kList || type.id == kMap ? 1 : CountStored(type.fields));

    const auto* annotation = std::ranges::find(kAnnotations, type.id, &Annotation::type);
    const bool is_annotated = annotation != kAnnotations.end();
    if (is_annotated && annotation->converted) out_.Field(6, *annotation->converted);
    if (type.id == kDecimal) out_.Field(7, type.scale).Field(8, type.precision);
    if (field.id >= 0) out_.Field(9, field.id);
    if (is_annotated)
      out_.Field(10, [&] { out_.Field(annotation->logical, [&] { WriteParameters(type); }); });
  }

  // Writes the parameters of a LogicalType.
  void WriteParameters(const Type& type) {
    if (type.id == kDecimal) out_.Field(1, type.scale).Field(2, type.precision);
    if (type.id == kVariant) out_.Field(1, int8_t{1});
    if (type.IsSpatial() && type.name != kDefaultCrs) out_.Field(1, type.name);
    if (type.id == kGeography) out_.Field(2, type.edges);
    if (type.id != kTime && !type.IsTimestamp()) return;
    out_.Field(1, type.HasZone());
    out_.Field(2, [&] { out_.Field(type.HasNanos() ? 3 : 2, kEmptyStruct); });
  }

  void WriteRowGroup(const RowGroupSummary& group, const std::vector<Leaf>& leaves) {
    int64_t bytes = 0;
    int64_t raw_bytes = 0;
    out_.List(1, group.chunks, [&](const ChunkSummary& chunk) {
      bytes += chunk.bytes;
      raw_bytes += chunk.raw_bytes;
      return [&] { WriteChunk(chunk, leaves[&chunk - group.chunks.data()]); };
    });
    out_.Field(2, raw_bytes).Field(3, group.rows).Field(5, group.chunks[0].offset).Field(6, bytes);
  }

  void WriteChunk(const ChunkSummary& chunk, const Leaf& leaf) {
    out_.Field(2, int64_t{0}).Field(3, [&] { WriteChunkMetadata(chunk, leaf); });
    out_.Field(4, offset_ + column_index_bytes_ + std::ssize(offset_indexes_))
        .Field(5, static_cast<int32_t>(chunk.offset_index.size()));
    offset_indexes_ += chunk.offset_index;
    if (chunk.column_index.empty()) return;
    out_.Field(6, offset_ + std::ssize(column_indexes_))
        .Field(7, static_cast<int32_t>(chunk.column_index.size()));
    column_indexes_ += chunk.column_index;
  }

  void WriteChunkMetadata(const ChunkSummary& chunk, const Leaf& leaf) {
    struct PageCount {
      PageType type;
      Encoding encoding;
      int32_t pages;
    };
    const bool has_dictionary = chunk.dictionary_encoded_pages > 0;
    std::vector<PageCount> counts = {
        {PageType::kDictionary, Encoding::kPlain, has_dictionary ? 1 : 0},
        {PageType::kData, Encoding::kRleDictionary, chunk.dictionary_encoded_pages},
        {PageType::kData, Encoding::kPlain, chunk.plain_pages}};
    std::erase_if(counts, [](const PageCount& count) { return count.pages == 0; });
    std::vector<Encoding> encodings = {Encoding::kPlain, Encoding::kRle};
    if (has_dictionary) encodings.push_back(Encoding::kRleDictionary);

    out_.Field(1, PhysicalOf(leaf.type))
        .List(2, encodings, std::identity())
        .List(3, leaf.path, std::identity());
    out_.Field(4, codec_)
        .Field(5, chunk.statistics.values)
        .Field(6, chunk.raw_bytes)
        .Field(7, chunk.bytes);
    out_.Field(9, chunk.data_offset);
    if (has_dictionary) out_.Field(11, chunk.offset);
    out_.Field(12, [&] { WriteStatistics(chunk.statistics, leaf.type); });
    out_.List(13, counts, [&](const PageCount& count) {
      return [&] { out_.Field(1, count.type).Field(2, count.encoding).Field(3, count.pages); };
    });
    if (const auto range = chunk.bloom_filter)
      out_.Field(14, range->offset).Field(15, static_cast<int32_t>(range->size));
    if (const std::optional<Box> box = chunk.statistics.extent.ToBox())
      out_.Field(17, [&] { out_.Field(1, [&] { WriteBox(*box); }); });
  }

  void WriteBox(const Box& box) {
    out_.Field(1, box.x.low).Field(2, box.x.high).Field(3, box.y.low).Field(4, box.y.high);
    if (!box.z.empty()) out_.Field(5, box.z.low).Field(6, box.z.high);
    if (!box.m.empty()) out_.Field(7, box.m.low).Field(8, box.m.high);
  }

  void WriteStatistics(const Statistics& statistics, const Type& type) {
    out_.Field(3, statistics.nulls);
    // Bounds leave NaN out, so readers that sort it above all numbers would wrongly prune by them.
    if (IsNull(statistics.lower) || statistics.nans > 0) return;
    // Java would compare UUID bounds as signed. They stay in the page index, which it ignores.
    if (type.id == kUuid && statistics.lower != statistics.upper) return;
    const std::string lower = PlainBound(statistics.lower, type, false);
    const std::string upper = PlainBound(statistics.upper, type, true);
    const auto exact = [](const Value& value, const std::string& bound) {
      return !std::holds_alternative<std::string>(value) || std::get<std::string>(value) == bound;
    };
    out_.Field(5, upper)
        .Field(6, lower)
        .Field(7, exact(statistics.upper, upper))
        .Field(8, exact(statistics.lower, lower));
  }

  Codec codec_;
  int64_t offset_;
  int64_t column_index_bytes_ = 0;
  std::vector<std::function<void()>> elements_;  // The schema, flattened depth first.
  std::string column_indexes_;
  std::string offset_indexes_;
  ThriftWriter out_;
};

}  // namespace

ChunkSummary Summarize(const std::vector<Page>& pages, const Type& type, int64_t offset) {
  ChunkSummary chunk{.offset = offset, .data_offset = offset};
  for (const Page& page : pages) {
    chunk.bytes += std::ssize(page.header) + std::ssize(page.body);
    chunk.raw_bytes += std::ssize(page.header) + page.raw_bytes;
    if (page.type == PageType::kDictionary) {
      chunk.data_offset += chunk.bytes;
    } else {
      ++(page.encoding == Encoding::kPlain ? chunk.plain_pages : chunk.dictionary_encoded_pages);
      chunk.statistics.Add(page.statistics);
    }
  }
  const auto data_pages = std::span(pages).last(chunk.plain_pages + chunk.dictionary_encoded_pages);
  if (chunk.statistics.nans == 0 && !type.IsSpatial())
    chunk.column_index = ColumnIndex(data_pages, type);
  chunk.offset_index = OffsetIndex(data_pages, chunk.data_offset);
  return chunk;
}

std::string SerializeTail(const Fields& fields, const std::vector<Leaf>& leaves,
                          const std::vector<RowGroupSummary>& row_groups, Codec codec,
                          int64_t offset) {
  return TailWriter(codec, offset).Write(fields, leaves, row_groups);
}

}  // namespace calve::parquet
