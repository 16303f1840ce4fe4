#include "data/delete_writer.h"

#include "base/compression.h"
#include "base/json.h"
#include "data/arrow_types.h"
#include "data/column.h"
#include "data/data_writer.h"
#include "data/positions.h"
#include "storage/location.h"

namespace calve {
namespace {

constexpr std::string_view kPuffinMagic = "PFA1";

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
  const std::string footer = ToString({{"blobs", Json::array({description})},
                                       {"properties", {{"created-by", "calve " CALVE_VERSION}}}});
  const std::string bytes =
      Format("{0}{1}{0}{2}{3}{4}{0}", kPuffinMagic, blob, footer,
             BytesOf(static_cast<int32_t>(footer.size())), BytesOf(int32_t{0}));
  DataFile file{.path = Child(DataDirectory(table), runtime.NewUuid() + "-deletes.puffin"),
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
  const Fields& columns = PositionDeleteColumns();
  const Column paths = Repeat(ColumnOf(target.path, columns[0].type),
                              std::min<int64_t>(kBatchRows, positions.cardinality()));
  auto position = positions.begin();
  const BatchStream batches = [&]() -> std::optional<Batch> {
    std::vector<uint64_t> some;
    for (const auto end = positions.end(); position != end && some.size() < kBatchRows; ++position)
      some.push_back(*position);
    const int64_t rows = std::ssize(some);
    if (rows == 0) return std::nullopt;
    return Batch{
        rows,
        {paths->Slice(0, rows),
         arrow::ArrayData::Make(arrow::int64(), rows,
                                {nullptr, arrow::Buffer::FromVector(std::move(some))}, 0)}};
  };
  // Older engines know which file it is for by the whole path in its bounds.
  const DataWriterOptions options{
      .properties = {{"write.metadata.metrics.column.file_path", "full"},
                     {"write.metadata.metrics.column.pos", "full"},
                     {"write.target-file-size-bytes", std::to_string(INT64_MAX / 2)}},
      .name_prefix = "deletes-",
      .columns = columns,
      .beside = &target,
      .is_sorted = true};
  DataFile file =
      WriteDataFiles({ToArrowSchema(columns), batches}, table, storage, runtime, options).at(0);
  file.sort_order_id.reset();
  return file;
}

}  // namespace

DataFile WriteDeletes(const DataFile& target, const Positions& positions,
                      const TableMetadata& table, Storage& storage, Runtime& runtime) {
  const auto write = table.format_version >= 3 ? WriteDeletionVector : WritePositionDeletes;
  DataFile file = write(target, positions, table, storage, runtime);
  file.content = Content::kPositionDeletes;
  file.referenced_data_file = target.path;
  return file;
}

}  // namespace calve
