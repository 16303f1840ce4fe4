#include "base/threads/threads.h"
#include "inspect/inspect.h"
#include "maintain/maintain.h"
#include "server/routes.h"

// What the console shows of the catalog as a whole.
namespace calve::server {
namespace {

constexpr int kThreads = 8;
constexpr size_t kMostSummaries = 500;
constexpr size_t kMostRecords = 1000;

// Without `is_thorough` this reads no manifest, so it has no advice, and may count deleted rows.
Json SummaryOf(const Table& table, bool is_thorough) {
  const Snapshot* snapshot = table.metadata->CurrentSnapshot();
  if (snapshot == nullptr) return {{"rows", 0}, {"bytes", 0}, {"needs", ""}};
  const Properties summary = snapshot->Summary();
  Json json = {{"writtenMs", snapshot->timestamp_ms},
               {"operation", GetText(summary, "operation")},
               {"writer", inspect::WriterOf(summary)}};
  const auto add = [&](const char* name, const std::string& text) {
    if (const auto number = ParseNumber<int64_t>(text)) json[name] = *number;
  };
  add("bytes", GetText(summary, "total-files-size"));
  add("files", GetText(summary, "total-data-files"));
  if (is_thorough || GetText(summary, "total-delete-files") == "0")
    add("rows", inspect::LiveRowsOf(table, summary));
  if (is_thorough) json["needs"] = maintain::MaintenanceAdvice(table);
  return json;
}

}  // namespace

net::ServerReply ListCatalog(Call& call) {
  std::vector<Namespace> spaces = call.catalog().NamespacesFrom({});
  std::erase_if(spaces, [&](const Namespace& space) { return !call.principal.CanAccess(space); });
  std::vector<Json> entries(spaces.size());
  ConcurrentFor(spaces.size(), kThreads, [&](size_t i) {
    entries[i] = {{"namespace", spaces[i]}, {"tables", Json::array()}, {"views", Json::array()}};
    catalog::IgnorePermanentErrors(
        [&] { entries[i]["tables"] = call.catalog().ListTables(spaces[i]); });
    catalog::IgnorePermanentErrors(
        [&] { entries[i]["views"] = call.catalog().ListViews(spaces[i]); });
  });
  return JsonReply(entries);
}

net::ServerReply SummarizeTables(Call& call) {
  std::vector<TableName> names;
  for (const Json& identifier : call.body.at("tables")) {
    call.RequireAccess(names.emplace_back(NameIn(identifier)).space);
    if (names.size() > kMostSummaries) Fail(kInvalid, "ask for up to {} tables", kMostSummaries);
  }
  const bool is_thorough = Optional<bool>(call.body, "thorough").value_or(false);
  std::vector<Json> summaries(names.size());
  ConcurrentFor(names.size(), kThreads, [&](size_t i) {
    try {
      summaries[i] = SummaryOf(call.Confined(call.RequireTable(names[i])), is_thorough);
    } catch (const Error& error) {
      // One damaged table must not hide the others.
      if (error.kind() == kInterrupted) throw;
      summaries[i] = {{"error", error.what()}};
    }
  });
  return JsonReply(summaries);
}

net::ServerReply ListActivity(Call& call) {
  const size_t most = std::min(
      ParseNumber<size_t>(GetText(call.request.query, "limit")).value_or(100), kMostRecords);
  const bool sees_principals =
      call.principal.role == Role::kAdmin && call.principal.namespaces.empty();
  Json records = Json::array();
  call.context.audit.ForEach(std::nullopt, [&](const AuditRecord& record) {
    if (record.name.space.empty() ? sees_principals : call.principal.CanAccess(record.name.space)) {
      records.push_back({{"timeMs", record.time_ms},
                         {"principal", record.principal},
                         {"action", record.action},
                         {"namespace", record.name.space},
                         {"name", record.name.name},
                         {"detail", record.detail}});
    }
    return records.size() < most;
  });
  return JsonReply(records);
}

net::ServerReply ShowView(Call& call) {
  call.is_for_view = true;
  const std::optional<catalog::View> view = call.catalog().FindView(call.name);
  if (!view) call.RefuseMissing(call.name);
  return JsonReply({{"columns", ColumnsJson(view->columns)},
                    {"queries", view->queries},
                    {"properties", inspect::ShownProperties(view->properties)}});
}

}  // namespace calve::server
