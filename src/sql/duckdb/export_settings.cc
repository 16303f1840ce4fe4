#include <algorithm>
#include <set>

#include "base/fail.h"
#include "base/json.h"
#include "base/text.h"
#include "base/threads/threads.h"
#include "sql/duckdb/database.h"

namespace calve::sql {
namespace {

Json PlanOf(DuckDb& database, const std::string& query) {
  try {
    return ParseJson(database.Run("EXPLAIN (FORMAT JSON) " + query));
  } catch (const Error&) {
    return {};  // Running the query will say what is wrong with it.
  }
}

// Whether a plan passes rows on as it reads them, and so needs next to no memory.
bool OnlyStreams(const Json& operators) {
  static const std::set<std::string, std::less<>> kStreaming = {
      "SEQ_SCAN",      "PROJECTION", "FILTER",          "UNION", "STREAMING_LIMIT",
      "CROSS_PRODUCT", "RANGE",      "GENERATE_SERIES", "UNNEST"};
  return std::ranges::all_of(operators, [](const Json& step) {
    return kStreaming.contains(Trim(step.value("name", ""))) &&
           OnlyStreams(Items(step, "children"));
  });
}

}  // namespace

Properties SettingsForExport(DuckDb& database, const std::string& query) {
  const Json plan = PlanOf(database, query);
  if (plan.empty() || !OnlyStreams(plan)) return {};
  // By default DuckDB caches every block that it reads, up to most of the machine's memory.
  Properties settings = {{"memory_limit", Format("{}MiB", 48 + (16 * Cores()))}};
  // A plain table scan is a third of an export's work, so more threads only add overhead.
  const Json& root = plan.at(0);
  if (Trim(root.value("name", "")) == "SEQ_SCAN" &&
      !Items(root, "extra_info").contains("Filters")) {
    settings["threads"] = std::to_string((Cores() + 2) / 3);
  }
  return settings;
}

}  // namespace calve::sql
