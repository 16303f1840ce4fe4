#include "files/metrics.h"

#include <algorithm>

namespace calve::files {

Metrics::Mode Metrics::ParseMode(const std::string& text) {
  const std::string mode = Lower(Trim(text));
  if (mode == "none") return {.counts = false};
  if (mode == "counts") return {};
  if (mode == "full") return {.bound_length = SIZE_MAX};
  if (mode.starts_with("truncate(") && mode.ends_with(')')) {
    if (const auto length = ParseNumber<size_t>(mode.substr(9, mode.size() - 10)))
      return {.bound_length = *length};
  }
  Fail(kInvalid, "the table's metrics mode '{}' is not none, counts, truncate(N) or full", text);
}

Metrics::Metrics(const std::vector<parquet::Leaf>& leaves, const Properties& properties)
    : leaves_(leaves) {
  const int64_t most_columns =
      GetInteger(properties, "write.metadata.metrics.max-inferred-column-defaults", 100);
  for (const parquet::Leaf& leaf : leaves) {
    const std::string fallback =
        GetText(properties, "write.metadata.metrics.default",
                std::ssize(modes_) < most_columns ? "truncate(16)" : "none");
    modes_.push_back(
        ParseMode(GetText(properties, "write.metadata.metrics.column." + leaf.name, fallback)));
  }
}

void Metrics::Describe(const parquet::FileWriter& written, DataFile& file) const {
  file.bytes = written.bytes();
  for (const parquet::RowGroupSummary& group : written.row_groups()) {
    file.rows += group.rows;
    file.split_offsets.push_back(group.chunks[0].offset);
  }
  for (size_t i = 0; i < leaves_.size(); ++i) {
    if (!modes_[i].counts) continue;
    const Type& type = leaves_[i].type;
    parquet::Statistics total;
    int64_t bytes = 0;
    for (const parquet::RowGroupSummary& group : written.row_groups()) {
      total.Add(group.chunks[i].statistics);
      bytes += group.chunks[i].bytes;
    }
    ColumnStats& stats = file.stats.emplace_back(ColumnStats{.id = leaves_[i].id, .bytes = bytes});
    // Inside a list or map, Parquet's counts are not those of rows.
    if (leaves_[i].max_repetition > 0) continue;
    stats.values = total.values;
    stats.nulls = total.nulls;
    if (type.IsFloating()) stats.nans = total.nans;
    if (IsNull(total.lower) || modes_[i].bound_length == 0) continue;
    // Java compares UUIDs as signed numbers, so it would prune wrongly by bounds in byte order.
    if (type.id == TypeId::kUuid && total.lower != total.upper) continue;
    const bool is_text = type.id == TypeId::kString;
    const size_t length = is_text || type.id == TypeId::kBinary ? modes_[i].bound_length : SIZE_MAX;
    stats.lower = LowerBound(ToBytes(total.lower, type), is_text, length);
    stats.upper = UpperBound(ToBytes(total.upper, type), is_text, length);
  }
  std::ranges::sort(file.stats, {}, &ColumnStats::id);
}

}  // namespace calve::files
