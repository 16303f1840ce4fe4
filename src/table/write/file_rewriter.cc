#include "table/write/file_rewriter.h"

#include <algorithm>

#include "columns/column.h"
#include "files/data_writer.h"
#include "files/positions.h"
#include "storage/location.h"
#include "table/read/scan.h"

namespace calve::table {
namespace {

constexpr int64_t kWriterBytes = 192 * kMiB;
constexpr int64_t kReaderBytes = 32 * kMiB;

}  // namespace

Fields ColumnsWithLineage(const TableMetadata& table) {
  Fields columns = table.CurrentSchema().fields;
  if (table.format_version < 3) return columns;
  for (Field lineage : Project(MetadataColumns(), {kRowIdColumnId, kLastUpdatedColumnId})) {
    while (MatchField(columns, lineage.name) != nullptr) lineage.name += '_';
    columns.push_back(std::move(lineage));
  }
  return columns;
}

FileRewriter::FileRewriter(const Table& table)
    : table_(table),
      context_(table.metadata, table.metadata->CurrentSchema().fields, table.storage),
      deletes_(context_),
      memory_(2 * (kWriterBytes + kReaderBytes)) {}

void FileRewriter::ForEach(size_t count, const std::function<void(size_t)>& work) const {
  constexpr int kMostThreads = 8;
  const bool is_local = storage::IsLocal(table_.metadata->location);
  ConcurrentFor(count, is_local ? std::min(Cores(), kMostThreads) : kMostThreads, work);
}

files::Positions FileRewriter::Find(const ScanTask& task, const Fields& columns,
                                    const std::function<void(const Batch&, Mask&)>& choose) {
  files::ReadRequest request{.columns = columns, .filter = task.residual};
  request.columns.push_back(*FindField(MetadataColumns(), kPositionColumnId));
  deletes_.AddDeletes(task.file, task.deletes, request);
  files::Positions found;
  files::FileReader(context_, task.file, task.sequence_number)
      .ReadAll(request, [&](const Batch& batch) {
        Mask mask(batch.rows, 1);
        if (choose) choose(batch, mask);
        const Column chosen =
            choose ? columns::ApplyMask(batch.columns.back(), mask) : batch.columns.back();
        found.addMany(chosen->length, chosen->GetValues<uint64_t>(1));
      });
  return found;
}

DataFiles FileRewriter::Rewrite(std::vector<ScanTask> tasks, const files::Positions* skipped) {
  const TableMetadata& table = *table_.metadata;
  const DataFile first = tasks.at(0).file;
  const files::DataWriterOptions options{
      .memory_bytes = kWriterBytes,
      .columns = ColumnsWithLineage(table),
      .partition_of = &first,
      .is_sorted = tasks.size() == 1 && first.sort_order_id == table.default_sort_order_id};
  int64_t stored_bytes = 0;
  for (ScanTask& task : tasks) {
    stored_bytes += task.file.bytes;
    task.residual = expr::Constant(true);
    // The deletes go through `deletes_`, which has cached the delete files that tasks share.
    task.narrow = [this, skipped, deletes = std::exchange(task.deletes, {})](
                      const DataFile& file, files::ReadRequest& request) {
      deletes_.AddDeletes(file, deletes, request);
      if (skipped != nullptr) files::SkipPositions(*skipped, request);
    };
  }
  constexpr int64_t kLikelyGrowth = 20;
  const Budget::Reservation share = memory_.Take(
      std::clamp(stored_bytes * kLikelyGrowth, kReaderBytes, kWriterBytes + kReaderBytes));
  const RowStream rows = ReadTasks(table_, table.CurrentSchema().fields, *options.columns,
                                   StreamOf(std::move(tasks)), kReaderBytes);
  return files::WriteDataFiles(rows, table, *table_.storage, *table_.runtime, options);
}

}  // namespace calve::table
