#include "files/metrics.h"

#include <algorithm>

#include "columns/variant/shredding.h"
#include "format/variant/builder.h"

namespace calve::files {
namespace {

// Returns two objects that have the bounds of each path whose values were all shredded.
std::pair<Value, Value> VariantBounds(std::span<const parquet::Leaf> leaves,
                                      std::span<const parquet::Statistics> totals, size_t length) {
  std::array<VariantBuilder, 2> objects;
  for (VariantBuilder& object : objects) object.Begin();
  for (size_t i = 1; i < totals.size(); ++i) {
    const parquet::Leaf& leaf = leaves[i];
    const Value& others = totals[i - 1].upper;  // Of the node's `value`.
    if (leaf.path.back() != columns::kTypedField || IsNull(totals[i].lower) || totals[i].nans > 0 ||
        !(IsNull(others) || others == Value(std::string(kVariantNull))))
      continue;
    std::array<Value, 2> bounds = {totals[i].lower, totals[i].upper};
    if (leaf.type.id == TypeId::kString) {
      const auto upper = UpperBound(std::get<std::string>(bounds[1]), true, length);
      if (!upper) continue;
      bounds = {LowerBound(std::get<std::string>(bounds[0]), true, length), *upper};
    }
    Strings keys;
    for (size_t at = leaf.variant_depth + 1; at < leaf.path.size(); at += 2)
      keys.push_back(leaf.path[at]);
    for (size_t end = 0; end < objects.size(); ++end) {
      objects[end].Key(NormalizedPath(keys));
      objects[end].Add(bounds[end], leaf.type);
    }
  }
  // Spark knows a shredded file by its bounds, even if they are empty. Without them it chooses a
  // reader that fails on such a file.
  if (totals.size() <= 2) return {};
  for (VariantBuilder& object : objects) object.EndObject();
  return {objects[0].Joined(), objects[1].Joined()};
}

}  // namespace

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
  const std::vector<parquet::Leaf>& stored = written.leaves();
  for (size_t i = 0, first = 0; i < leaves_.size(); ++i) {
    // A variant has several leaves. The first, its metadata, is null only where the variant is.
    std::vector<parquet::Statistics> totals;
    int64_t bytes = 0;
    for (size_t at = first; at < stored.size() && (at == first || stored[at].variant_depth > 0) &&
                            stored[at].id == leaves_[i].id;
         ++at) {
      parquet::Statistics& total = totals.emplace_back();
      for (const parquet::RowGroupSummary& group : written.row_groups()) {
        total.Add(group.chunks[at].statistics);
        bytes += group.chunks[at].bytes;
      }
    }
    const parquet::Statistics& own = totals[0];
    std::pair<Value, Value> bounds = {own.lower, own.upper};
    if (const std::optional<Box> box = own.extent.ToBox())
      bounds = {box->Corner(&Interval::low), box->Corner(&Interval::high)};
    if (leaves_[i].type.id == TypeId::kVariant)
      bounds = VariantBounds(std::span(stored).subspan(first), totals, modes_[i].bound_length);
    Add(i, {.bytes = bytes, .values = own.values, .nulls = own.nulls, .nans = own.nans},
        bounds.first, bounds.second, file);
    first += totals.size();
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
