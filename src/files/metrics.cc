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
    parquet::Statistics total;
    int64_t bytes = 0;
    for (const parquet::RowGroupSummary& group : written.row_groups()) {
      total.Add(group.chunks[i].statistics);
      bytes += group.chunks[i].bytes;
    }
    Add(i, {.bytes = bytes, .values = total.values, .nulls = total.nulls, .nans = total.nans},
        total.lower, total.upper, file);
  }
}

void Metrics::Add(size_t leaf, const ColumnStats& counts, const Value& lower, const Value& upper,
                  DataFile& file) const {
  if (!modes_[leaf].counts) return;
  const Type& type = leaves_[leaf].type;
  const int id = leaves_[leaf].id;
  ColumnStats& stats =
      *file.stats.insert(std::ranges::upper_bound(file.stats, id, {}, &ColumnStats::id),
                         {.id = id, .bytes = counts.bytes});
  // Inside a list or map, Parquet's counts are not those of rows.
  if (leaves_[leaf].max_repetition > 0) return;
  stats.values = counts.values;
  stats.nulls = counts.nulls;
  if (type.IsFloating()) stats.nans = counts.nans;
  if (IsNull(lower) || modes_[leaf].bound_length == 0) return;
  // Java compares UUIDs as signed numbers, so it would prune wrongly by bounds in byte order.
  if (type.id == TypeId::kUuid && lower != upper) return;
  const bool is_text = type.id == TypeId::kString;
  const size_t length =
      is_text || type.id == TypeId::kBinary ? modes_[leaf].bound_length : SIZE_MAX;
  stats.lower = LowerBound(ToBytes(lower, type), is_text, length);
  stats.upper = UpperBound(ToBytes(upper, type), is_text, length);
}

}  // namespace calve::files
