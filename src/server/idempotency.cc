#include "server/idempotency.h"

#include "base/threads/interrupt.h"
#include "net/auth/crypto.h"

namespace calve::server {
namespace {

constexpr int64_t kKeptMs = int64_t{60} * 60 * 1000;  // Twice what is announced.

// The protocol lets a replay show a newer state. So a table or view is loaded again, and neither
// its metadata nor its credentials need to be stored.
net::ServerReply Replay(Call& call, const Json& outcome) {
  if (!outcome.contains("name")) return {outcome.at("status"), outcome.at("body")};
  call.name.name = outcome.at("name");
  return call.is_for_view ? LoadView(call) : LoadTable(call);
}

}  // namespace

net::ServerReply IdempotencyKeys::Run(const Route& route, Call& call, const std::string& key) {
  if (Find(call.body, "stage-create") != nullptr && call.body.at("stage-create") == true)
    return route.handler(call);
  const std::string id = ToHex(net::Sha256(call.principal.name + " " + Lower(key)));
  const std::string request =
      ToHex(net::Sha256(Format("{} {} {} {} {}", route.method, route.path, call.name.ToString(),
                               net::EncodeQuery(call.request.query), SerializeJson(call.body))));
  const std::scoped_lock lock(mutexes_.at(std::hash<std::string>()(id) % mutexes_.size()));
  const auto found = state_->Run("SELECT reply FROM calve_replies WHERE request_key = $1", {id});
  if (!found.rows.empty()) {
    const Json outcome = ParseJson(found.rows[0][0]);
    if (outcome.at("request") != request) {
      throw net::Refusal(422, "UnprocessableEntityException",
                         "this Idempotency-Key was used for another request");
    }
    return Replay(call, outcome);
  }
  net::ServerReply reply;
  try {
    reply = route.handler(call);
  } catch (const std::exception&) {
    const net::Refusal refusal = CurrentRefusal();
    if (refusal.status >= 500) throw;
    reply = ErrorReply(refusal);
  }
  const bool shows_metadata =
      reply.status == 200 && !call.name.name.empty() && route.handler != UnregisterTable;
  Store(id, shows_metadata
                ? Json{{"request", request}, {"name", call.name.name}}
                : Json{{"request", request}, {"status", reply.status}, {"body", reply.body}});
  return reply;
}

// The work is done, so a failure here must not reach the client.
void IdempotencyKeys::Store(const std::string& key, const Json& outcome) {
  const int64_t now = runtime_.NowMs();
  const auto failure = TryToCleanUp([&] {
    state_->Run(
        "INSERT INTO calve_replies VALUES ($1, $2, CAST($3 AS BIGINT)) ON CONFLICT DO NOTHING",
        {key, SerializeJson(outcome), std::to_string(now + kKeptMs)});
    if (!sweep_.IsDue(now)) return;
    state_->Run("DELETE FROM calve_replies WHERE expires_ms < CAST($1 AS BIGINT)",
                {std::to_string(now)});
  });
  if (failure) runtime_.Warn(Format("an Idempotency-Key was not kept ({})", NameOf(*failure)));
}

}  // namespace calve::server
