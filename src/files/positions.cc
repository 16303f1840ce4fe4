#include "files/positions.h"

#include <roaring/roaring64.h>

#include "base/compression.h"
#include "base/json.h"
#include "columns/arrow_types.h"
#include "columns/column.h"
#include "files/data_writer.h"
#include "storage/location.h"

namespace calve::files {
namespace {

constexpr std::string_view kPuffinMagic = "PFA1";

Fields DeleteFileColumns() {
  return {{kDeletedPathColumnId, "file_path", Primitive(TypeId::kString), true},
          {kDeletedPositionColumnId, "pos", Primitive(TypeId::kLong), true}};
}

// Deserializing checks only lengths, but later operations rely on the bitmap's order and counts.
// Only Roaring's C type can validate those, and it does not convert to C++, so this parses twice.
Positions ParseBitmap(std::string_view bytes) {
  using namespace roaring::api;
  const std::unique_ptr<roaring64_bitmap_t, void (*)(roaring64_bitmap_t*)> bitmap(
      roaring64_bitmap_portable_deserialize_safe(bytes.data(), bytes.size()),
      roaring64_bitmap_free);
  const char* reason = nullptr;
  if (!bitmap || !roaring64_bitmap_internal_validate(bitmap.get(), &reason))
    Fail(kCorrupt, "a deletion vector is no valid bitmap");
  return Positions::readSafe(bytes.data(), bytes.size());
}

std::string BlobOf(Positions positions) {
  positions.runOptimize();
  positions.shrinkToFit();
  std::string body(kDeletionVectorMagic);
  body.resize(body.size() + positions.getSizeInBytes());
  positions.write(body.data() + kDeletionVectorMagic.size());
  return Format("{}{}{}", BytesOf(SwapBytes(static_cast<uint32_t>(body.size()))), body,
                BytesOf(SwapBytes(Crc32(body))));
}

DataFile WriteDeletionVector(const DataFile& target, const Positions& positions,
                             const TableMetadata& table, Storage& storage, Runtime& runtime) {
  const std::string blob = BlobOf(positions);
  // The snapshot is not known yet, which the spec spells -1.
  const Json description = {{"type", "deletion-vector-v1"},
                            {"fields", Json::array({kPositionColumnId})},
                            {"snapshot-id", -1},
                            {"sequence-number", -1},
                            {"offset", kPuffinMagic.size()},
                            {"length", blob.size()},
                            {"properties",
                             {{"referenced-data-file", target.path},
                              {"cardinality", std::to_string(positions.cardinality())}}}};
  const std::string footer =
      SerializeJson({{"blobs", Json::array({description})},
                     {"properties", {{"created-by", "calve " CALVE_VERSION}}}});
  const std::string bytes =
      Format("{0}{1}{0}{2}{3}{4}{0}", kPuffinMagic, blob, footer,
             BytesOf(static_cast<int32_t>(footer.size())), BytesOf(int32_t{0}));
  DataFile file{.path = storage::Child(DataDirectory(table), runtime.NewUuid() + "-deletes.puffin"),
                .format = "PUFFIN",
                .spec_id = target.spec_id,
                .partition = target.partition,
                .rows = static_cast<int64_t>(positions.cardinality()),
                .bytes = std::ssize(bytes),
                .content_offset = std::ssize(kPuffinMagic),
                .content_size = std::ssize(blob)};
  storage.Write(file.path, bytes);
  return file;
}

DataFile WritePositionDeletes(const DataFile& target, const Positions& positions,
                              const TableMetadata& table, Storage& storage, Runtime& runtime) {
  constexpr size_t kBatchRows = 16'384;
  const Fields columns = DeleteFileColumns();
  const Column paths = columns::Repeat(columns::ColumnOf(target.path, columns[0].type),
                                       std::min<int64_t>(kBatchRows, positions.cardinality()));
  auto position = positions.begin();
  const BatchStream batches = [&]() -> std::optional<Batch> {
    std::vector<uint64_t> some;
    for (const auto end = positions.end(); position != end && some.size() < kBatchRows; ++position)
      some.push_back(*position);
    const int64_t rows = std::ssize(some);
    if (rows == 0) return std::nullopt;
    const auto values = arrow::Buffer::FromVector(std::move(some));
    const Column numbers = arrow::ArrayData::Make(arrow::int64(), rows, {nullptr, values}, 0);
    return Batch{rows, {paths->Slice(0, rows), numbers}};
  };
  // Older engines find the data file by the bounds of file_path, so these must not be truncated.
  const DataWriterOptions options{
      .properties = {{"write.metadata.metrics.column.file_path", "full"},
                     {"write.metadata.metrics.column.pos", "full"},
                     {"write.target-file-size-bytes", std::to_string(INT64_MAX / 2)}},
      .name_prefix = "deletes-",
      .columns = columns,
      .partition_of = &target,
      .is_sorted = true};
  DataFile file =
      WriteDataFiles({columns::ToArrowSchema(columns), batches}, table, storage, runtime, options)
          .at(0);
  file.sort_order_id.reset();
  return file;
}

}  // namespace

int64_t PositionsByPath::Memory() const {
  int64_t bytes = 0;
  for (const auto& [path, some] : positions)
    bytes += static_cast<int64_t>(path.size() + some.getSizeInBytes());
  return bytes;
}

Positions ParseDeletionVector(std::string_view blob) {
  ByteReader in(blob);
  const std::string_view body = in.Take(SwapBytes(in.Fixed<uint32_t>()));
  if (!body.starts_with(kDeletionVectorMagic) || Crc32(body) != SwapBytes(in.Fixed<uint32_t>()))
    Fail(kCorrupt, "a deletion vector fails its checksum");
  return ParseBitmap(body.substr(kDeletionVectorMagic.size()));
}

Positions ReadDeletionVector(const DataFile& file, Storage& storage) {
  return WithParseContext(file.path, [&] {
    return ParseDeletionVector(
        storage.Open(file.path, file.bytes)
            ->ReadRange(file.content_offset.value_or(0), file.content_size.value_or(0)));
  });
}

PositionsByPath ReadPositionDeletes(const DataFile& file, const ReadContext& context) {
  ReadContext own = context;
  own.mapping = {{.names = {"file_path"}, .id = kDeletedPathColumnId},
                 {.names = {"pos"}, .id = kDeletedPositionColumnId}};
  PositionsByPath deleted;
  FileReader(own, file, 0).ReadAll({.columns = DeleteFileColumns()}, [&](const Batch& batch) {
    if (batch.columns[0]->GetNullCount() + batch.columns[1]->GetNullCount() > 0)
      Fail(kCorrupt, "a delete has no path or position");
    const columns::ByteStrings paths(*batch.columns[0]);
    const auto* positions = batch.columns[1]->GetValues<uint64_t>(1);
    for (int64_t begin = 0, end = 0; begin < batch.rows; begin = end) {
      while (end < batch.rows && paths[end] == paths[begin]) ++end;
      deleted.positions[std::string(storage::PathPart(paths[begin]))].addMany(end - begin,
                                                                              positions + begin);
    }
  });
  return deleted;
}

DataFile WriteDeletes(const DataFile& target, const Positions& positions,
                      const TableMetadata& table, Storage& storage, Runtime& runtime) {
  const auto write = table.format_version >= 3 ? WriteDeletionVector : WritePositionDeletes;
  DataFile file = write(target, positions, table, storage, runtime);
  file.content = Content::kPositionDeletes;
  file.referenced_data_file = target.path;
  return file;
}

void SkipPositions(Positions positions, ReadRequest& request) {
  if (positions.isEmpty()) return;
  request.drop_deleted = [positions = std::move(positions),
                          earlier = std::move(request.drop_deleted)](
                             int64_t first, const columns::ColumnLookup& lookup, Mask& mask) {
    auto position = positions.begin();
    if (position.move_equalorlarger(first)) {
      for (const auto end = positions.end(); position != end && *position - first < mask.size();
           ++position)
        mask[*position - first] = 0;
    }
    if (earlier) earlier(first, lookup, mask);
  };
}

}  // namespace calve::files
