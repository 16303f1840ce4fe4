#include "table/read/distinct_counts.h"

#include "storage/location.h"

namespace calve::table {

std::map<int, int64_t> EstimateDistinctCounts(const Scan& scan, const Fields& columns) {
  const Table& table = scan.table();
  if (scan.snapshot() == nullptr || !storage::IsLocal(table.metadata_location)) return {};
  if (GetText(scan.snapshot()->Summary(), "total-data-files") != "1") return {};
  const std::optional<ScanTask> task = scan.Plan()();
  if (!task) return {};
  const files::ReadContext context(table.metadata, scan.schema().fields, table.storage);
  const files::FileReader reader(context, task->file, task->sequence_number);
  std::map<int, int64_t> counts;
  for (const Field& column : columns) {
    if (const auto count =
            reader.row_groups() <= 2 ? reader.DictionarySize(0, column) : std::nullopt)
      counts[column.id] = *count;
  }
  return counts;
}

}  // namespace calve::table
