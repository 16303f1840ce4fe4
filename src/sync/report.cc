#include "sync/report.h"

#include <algorithm>

#include "base/json.h"
#include "console/console.h"

namespace calve::sync {
namespace {

using enum TypeId;
using net::Metric;

constexpr Metric kAdded{"calve_sync_rows_added_total", Metric::kCounter,
                        "Rows written to a mirror, for inserts and updates."};
constexpr Metric kRemoved{"calve_sync_rows_removed_total", Metric::kCounter,
                          "Rows removed from a mirror, for updates and deletes."};
constexpr Metric kFailures{"calve_sync_failures_total", Metric::kCounter,
                           "Failed attempts to sync a table."};
constexpr Metric kRetries{"calve_sync_retries_total", Metric::kCounter,
                          "Times that the source or the catalog was lost."};
constexpr Metric kLag{"calve_sync_lag_seconds", Metric::kGauge,
                      "How long changes may have waited to be committed."};
constexpr Metric kSlotBytes{"calve_sync_slot_bytes", Metric::kGauge,
                            "The log that the source keeps for the replication slot."};
constexpr Metric kHealthy{"calve_sync_healthy", Metric::kGauge, "1 if /health answers 200."};

std::optional<int64_t> RowsOf(const TableMetadata& table) {
  const Snapshot* head = table.CurrentSnapshot();
  if (head == nullptr) return 0;
  const Properties summary = head->Summary();
  const auto stored = ParseNumber<int64_t>(GetText(summary, "total-records"));
  const auto deleted = ParseNumber<int64_t>(GetText(summary, "total-position-deletes"));
  return stored && deleted ? std::optional(*stored - *deleted) : std::nullopt;
}

}  // namespace

Strings NotesOn(const Mirror& mirror) {
  Strings notes;
  Strings excluded;
  for (const SourceColumn& column : mirror.source().excluded) excluded.push_back(column.name);
  if (!excluded.empty()) notes.push_back(Format("without {}", Join(excluded, ", ")));
  if (mirror.table() == nullptr) return notes;
  Strings kept = NamesOf(mirror.table()->metadata->CurrentSchema().fields);
  for (const SourceColumn& column : mirror.source().columns) {
    std::erase(kept, EscapeReserved(column.name));
    const std::string form = GetText(mirror.state().forms, FormKey(column));
    if (form == "text") notes.push_back(Format("{} is text, to hold all its values", column.name));
    if (form == "infinity")
      notes.push_back(Format("{} has infinity as the year 9999", column.name));
  }
  if (!kept.empty()) notes.push_back(Format("keeps the old values of {}", Join(kept, ", ")));
  for (const auto& [name, ref] : mirror.table()->metadata->refs) {
    if (name.starts_with(kRetypeTag))
      notes.push_back(Format("the tag {} has values that may not have been carried over", name));
  }
  return notes;
}

void Report::NoteCommit(const Mirror& mirror, const table::RowCounts& counts,
                        const std::string& how) {
  const std::string& name = mirror.name();
  metrics_.Record(kFailures, {{"table", name}}, 0);
  metrics_.Record(kAdded, {{"table", name}}, static_cast<double>(counts.inserted));
  metrics_.Record(kRemoved, {{"table", name}}, static_cast<double>(counts.deleted));
  const std::scoped_lock lock(mutex_);
  Line& line = lines_[name];
  line.added += counts.inserted;
  line.removed += counts.deleted;
  if (!options_.follows) std::ranges::copy(mirror.notes(), std::back_inserter(line.changes));
  if (line.result != "created")
    line.result = how == "created" || line.added + line.removed > 0 || !line.changes.empty()
                      ? how
                      : "unchanged";
  line.rows = RowsOf(*mirror.table()->metadata);
  line.notes = NotesOn(mirror);
  line.failure.reset();
}

void Report::NoteFailure(const std::string& table, const Error& error) {
  metrics_.Record(kFailures, {{"table", table}}, 1);
  if (options_.follows) options_.log(Format("table '{}' has failed: {}", table, error.what()));
  const std::scoped_lock lock(mutex_);
  lines_[table].failure = error;
}

void Report::Note(const std::string& table, const std::string& result, const Strings& notes) {
  const std::scoped_lock lock(mutex_);
  lines_[table].result = result;
  lines_[table].notes = notes;
}

void Report::Remark(const std::string& table, const std::string& note) {
  std::unique_lock lock(mutex_);
  if (std::exchange(lines_[table].remark, note) == note || note.empty()) return;
  lock.unlock();
  if (options_.follows) options_.log(Format("table '{}': {}", table, note));
}

void Report::KeepOnly(const std::vector<SourceTable>& tables) {
  std::set<std::string_view> names;
  for (const SourceTable& table : tables) names.insert(table.name);
  const std::scoped_lock lock(mutex_);
  std::erase_if(lines_, [&](const auto& line) { return !names.contains(line.first); });
}

bool Report::empty() const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::all_of(lines_, [](const auto& line) {
    return line.second.result == kWaiting && !line.second.failure;
  });
}

bool Report::has_failures() const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(lines_,
                             [](const auto& line) { return line.second.failure.has_value(); });
}

TypedRows Report::Rows() const {
  const std::scoped_lock lock(mutex_);
  RowsBuilder rows{{"table", kString}, {"result", kString}, {"rows", kLong},
                   {"added", kLong},   {"removed", kLong},  {"note", kString}};
  for (const auto& [name, line] : lines_) {
    Strings notes = line.failure ? Strings{line.failure->what()} : line.notes;
    notes.insert(notes.begin(), line.changes.begin(), line.changes.end());
    if (!line.remark.empty()) notes.push_back(line.remark);
    const std::string result = line.failure ? "failed" : line.result;
    const auto counted = [&](int64_t count) { return line.rows ? Value(count) : Value(); };
    rows.Add(
        {name, result, line.rows, counted(line.added), counted(line.removed), Join(notes, "; ")});
  }
  return rows.Finish();
}

void Report::FailIfAnyFailed() const {
  constexpr size_t kMostShown = 3;
  const std::scoped_lock lock(mutex_);
  Strings failures;
  std::optional<ErrorKind> kind;
  for (const auto& [name, line] : lines_) {
    if (!line.failure) continue;
    failures.push_back(Format("{}: {}", name, line.failure->what()));
    // The whole is worth retrying only if each part is.
    if (!kind || !line.failure->retryable()) kind = line.failure->kind();
  }
  const size_t count = failures.size();
  failures.resize(std::min(count, kMostShown));
  if (kind) Fail(*kind, "{} of {} tables failed. {}", count, lines_.size(), Join(failures, ". "));
}

void Report::SetState(const std::string& state, const std::string& error) {
  metrics_.Record(kRetries, {}, error.empty() ? 0 : 1);
  const std::scoped_lock lock(mutex_);
  state_ = state;
  // While it does not read the log, any change from now on may be waiting.
  if (state == "ok") behind_since_ms_.reset();
  if (state != "ok" && !behind_since_ms_)
    behind_since_ms_ = options_.catalog.environment.runtime->NowMs();
  error_ = error;
}

void Report::SetBehindSince(std::optional<int64_t> time_ms) {
  const std::scoped_lock lock(mutex_);
  behind_since_ms_ = time_ms;
}

void Report::SetSlotBytes(int64_t bytes) {
  metrics_.Record(kSlotBytes, {}, static_cast<double>(bytes));
  const std::scoped_lock lock(mutex_);
  slot_bytes_ = bytes;
}

net::ServerReply Report::Answer(const net::ServerRequest& request,
                                const std::string& upkeep_failure) {
  // A message can quote a value, so only this machine gets to see one.
  const bool is_local = !net::ListenOptions{.address = options_.listen}.ExposesSecrets();
  if (auto page = console::PageFor(request, "sync")) return std::move(*page);
  if (console::IsFromOtherSite(request, !is_local))
    return {403, R"({"error":"this service answers no web page"})"};
  const bool has_failed_table = has_failures();
  const std::scoped_lock lock(mutex_);
  const bool is_healthy = error_.empty() && upkeep_failure.empty() && !has_failed_table;
  const int64_t now_ms = options_.catalog.environment.runtime->NowMs();
  const double lag = static_cast<double>(now_ms - behind_since_ms_.value_or(now_ms)) / 1000;
  if (request.path == "/metrics") {
    metrics_.Record(kLag, {}, lag);
    metrics_.Record(kHealthy, {}, is_healthy ? 1 : 0);
    return metrics_.Reply();
  }
  if (request.path != "/health")
    return {404, R"({"error":"there are /health, /metrics and /ui/"})"};
  Json health = {{"status", is_healthy ? "ok" : "failing"}, {"state", state_}, {"lagSeconds", lag}};
  if (slot_bytes_) health["slotBytes"] = *slot_bytes_;
  if (const std::string& error = error_.empty() ? upkeep_failure : error_;
      is_local && !error.empty())
    health["error"] = error;
  for (const auto& [name, line] : lines_) {
    Json& table = health["tables"][name] = {{"state", line.failure ? "failed" : line.result}};
    if (line.rows)
      table.update({{"rows", *line.rows}, {"added", line.added}, {"removed", line.removed}});
    if (line.failure && is_local) table["error"] = line.failure->what();
  }
  return {is_healthy ? 200 : 503, health.dump(-1, ' ', false, Json::error_handler_t::replace)};
}

}  // namespace calve::sync
