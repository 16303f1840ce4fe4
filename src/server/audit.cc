#include "server/audit.h"

#include "base/fail.h"
#include "base/json.h"
#include "base/threads/interrupt.h"
#include "base/time/calendar.h"

namespace calve::server {
namespace {

constexpr size_t kLongestDetail = 1000;
constexpr size_t kPage = 500;

}  // namespace

void Audit::Add(const AuditRecord& record) {
  const int64_t now = runtime_.NowMs();
  const auto failure = TryToCleanUp([&] {
    // The count orders a server's records within one millisecond.
    state_->Run(
        "INSERT INTO calve_audit VALUES (CAST($1 AS BIGINT), $2, $3, $4, $5, $6, $7, $8, $9)",
        {std::to_string(now), Format("{:016x}-{}", count_++, runtime_.NewUuid()), record.principal,
         record.address, record.action, SerializeJson(Json(record.name.space)), record.name.name,
         std::string(FirstCodePoints(record.detail, kLongestDetail)), record.snapshot_id});
    if (!days_ || !sweep_.IsDue(now)) return;
    state_->Run("DELETE FROM calve_audit WHERE time_ms < CAST($1 AS BIGINT)",
                {std::to_string(now - (*days_ * kSecondsPerDay * 1000))});
  });
  if (failure) {
    runtime_.Warn(Format("the audit record lacks '{}' of {} by {} ({})", record.action,
                         QuoteJson(record.name.ToString()), record.principal, NameOf(*failure)));
  }
}

void Audit::ForEach(const std::optional<TableName>& only,
                    const std::function<bool(AuditRecord)>& visit) {
  Strings parameters = {std::to_string(INT64_MAX), ""};
  if (only) parameters.insert(parameters.end(), {SerializeJson(Json(only->space)), only->name});
  const std::string query = Format(
      "SELECT time_ms, record_id, principal, address, action, space, name, detail, snapshot_id "
      "FROM "
      "calve_audit WHERE (time_ms, record_id) < (CAST($1 AS BIGINT), $2) {} ORDER BY time_ms DESC, "
      "record_id DESC LIMIT {}",
      only ? "AND space = $3 AND name = $4" : "", kPage);
  while (true) {
    const std::vector<Strings> rows = state_->Run(query, parameters).rows;
    for (const Strings& row : rows) {
      const int64_t time_ms = ParseNumber<int64_t>(row[0]).value_or(0);
      if (!visit({time_ms, row[2], row[3], row[4], {ParseJson(row[5]), row[6]}, row[7], row[8]}))
        return;
    }
    if (rows.size() < kPage) return;
    std::copy_n(rows.back().begin(), 2, parameters.begin());
  }
}

}  // namespace calve::server
