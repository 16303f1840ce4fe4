#include "server/plans.h"

namespace calve::server {
namespace {

// A client may fetch each page only when it has read the files of the one before.
constexpr int64_t kPlanKeptMs = int64_t{24} * 60 * 60 * 1000;

}  // namespace

std::string Plans::Add(const Json& plan) {
  const int64_t now = runtime_.NowMs();
  if (sweep_.IsDue(now)) {
    state_->Run("DELETE FROM calve_plans WHERE expires_ms < CAST($1 AS BIGINT)",
                {std::to_string(now)});
  }
  std::string id = runtime_.NewUuid();
  state_->Run("INSERT INTO calve_plans VALUES ($1, $2, CAST($3 AS BIGINT))",
              {id, SerializeJson(plan), std::to_string(now + kPlanKeptMs)});
  return id;
}

std::optional<Json> Plans::Find(const std::string& id) {
  // PostgreSQL would fail on bytes that are not text.
  const auto found =
      state_->Run("SELECT plan FROM calve_plans WHERE plan_id = $1", {PercentEncode(id)});
  return found.rows.empty() ? std::nullopt : std::optional(ParseJson(found.rows[0][0]));
}

void Plans::Remove(const std::string& id) {
  state_->Run("DELETE FROM calve_plans WHERE plan_id = $1", {id});
  if (cursors_.Find(id)) cursors_.Put(id, nullptr);
}

std::shared_ptr<Plans::Cursor> Plans::CursorOf(const std::string& id) {
  auto cursor = cursors_.Find(id).value_or(nullptr);
  if (!cursor) cursors_.Put(id, cursor = std::make_shared<Cursor>());
  return cursor;
}

}  // namespace calve::server
