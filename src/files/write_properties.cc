#include "files/write_properties.h"

#include <algorithm>
#include <array>
#include <mutex>
#include <set>

namespace calve::files {
namespace {

// The properties that start with `prefix`, and the one value that agrees with what calve does.
struct Ignored {
  std::string_view prefix;
  std::string_view harmless;
};
constexpr auto kIgnored = std::to_array<Ignored>({
    {"write.format.default", "parquet"},
    {"write.delete.format.default", "parquet"},
    {"write.orc.", ""},
    {"write.avro.compression-codec", "gzip"},
    {"write.avro.compression-level", ""},
    {"write.parquet.page-version", "v1"},
    {"write.parquet.row-group-size-track-uncompressed", "false"},
    {"write.parquet.stats-enabled.column.", "true"},
    {"write.location-provider.impl", ""},
    {"write.delete.granularity", "file"},
    {"write.delete.target-file-size-bytes", ""},
    {"write.summary.partition-limit", "0"},
});

double GetShare(const Properties& properties, const std::string& key) {
  const std::string text = GetText(properties, key, "0.01");
  const double share = ParseNumber<double>(Trim(text)).value_or(0);
  if (share > 0 && share < 1) return share;
  Fail(kInvalid, "the property {} must be between 0 and 1, not '{}'", key, text);
}

}  // namespace

parquet::FileLayout LayoutFor(const Fields& fields, const Properties& properties) {
  parquet::FileLayout layout(fields);
  const auto read = [&](std::string_view key, int64_t& setting) {
    setting = std::max<int64_t>(1, GetInteger(properties, key, setting));
  };
  layout.compression.codec =
      ParseCodec(GetText(properties, "write.parquet.compression-codec", "zstd"));
  const int64_t level = GetInteger(properties, "write.parquet.compression-level", INT64_MIN);
  if (level != INT64_MIN) layout.compression.level = static_cast<int>(level);
  // The default row limit lets readers split a file, but an explicit size takes precedence.
  if (properties.contains("write.parquet.row-group-size-bytes")) layout.row_group_rows = INT32_MAX;
  read("write.parquet.row-group-size-bytes", layout.row_group_bytes);
  read("write.parquet.row-group-limit", layout.row_group_rows);
  read("write.parquet.variant-inference-buffer-size", layout.variant_sample_rows);
  if (!GetFlag(properties, "write.parquet.shred-variants", true)) layout.variant_sample_rows = 0;
  parquet::PageLimits common;
  read("write.parquet.page-size-bytes", common.bytes);
  read("write.parquet.page-row-limit", common.rows);
  read("write.parquet.dict-size-bytes", common.dictionary_bytes);
  for (size_t i = 0; i < layout.leaves.size(); ++i) {
    parquet::PageLimits& limits = layout.limits[i] = common;
    const auto key = [&](const char* name) {
      return Format("write.parquet.{}.column.{}", name, layout.leaves[i].name);
    };
    if (!GetFlag(properties, key("dict-encoding-enabled"), true)) limits.dictionary_bytes = 0;
    if (!GetFlag(properties, key("bloom-filter-enabled"), false)) continue;
    // Java's 1 MiB would give a full row group three times the default share of false positives.
    limits.bloom_filter = {.most_bytes = 2 * kMiB,
                           .false_positives = GetShare(properties, key("bloom-filter-fpp"))};
    read("write.parquet.bloom-filter-max-bytes", limits.bloom_filter.most_bytes);
  }
  return layout;
}

void WarnOfIgnoredProperties(const TableMetadata& table, Runtime& runtime) {
  static std::mutex mutex;
  static std::set<std::pair<std::string, std::string>> warned;
  for (const auto& [key, value] : table.properties) {
    const auto asks_for_more = [&](const Ignored& ignored) {
      return key.starts_with(ignored.prefix) && !EqualsIgnoringCase(value, ignored.harmless);
    };
    if (std::ranges::none_of(kIgnored, asks_for_more)) continue;
    if (const std::scoped_lock lock(mutex); !warned.emplace(table.uuid, key).second) continue;
    runtime.Warn(
        Format("the table's property {}={} has no effect on what calve writes", key, value));
  }
}

}  // namespace calve::files
