#include "server/login.h"

#include "base/bytes.h"
#include "base/json.h"
#include "net/auth/crypto.h"
#include "net/url.h"

namespace calve::server {
namespace {

constexpr int64_t kFailuresInARow = 10;
constexpr int64_t kMsPerFailure = 6'000;
constexpr std::string_view kExchange = "urn:ietf:params:oauth:grant-type:token-exchange";

net::ServerReply Denial(int status, std::string_view code, std::string_view description) {
  return {status, SerializeJson({{"error", code}, {"error_description", description}})};
}

}  // namespace

net::ServerReply Login::Answer(const net::ServerRequest& request, std::string& who) {
  Properties form = net::DecodeQuery(request.read_body(16 * kKiB));
  if (const std::string basic = net::FromBase64(net::CredentialOf(request, "basic"));
      !basic.empty()) {
    form["client_id"] = net::FormDecode(basic.substr(0, basic.find(':')));
    form["client_secret"] = net::FormDecode(basic.substr(basic.find(':') + 1));
  }
  const bool exchanges = form["grant_type"] == kExchange;
  if (!exchanges && form["grant_type"] != "client_credentials")
    return Denial(400, "unsupported_grant_type", "grant_type must be client_credentials");

  const bool by_token = exchanges && form["client_secret"].empty();
  const std::optional<Principal> principal = by_token
                                                 ? principals_.FindByToken(form["subject_token"])
                                                 : principals_.Find(form["client_id"]);
  const bool proven = principal && (by_token || principal->HasSecret(form["client_secret"]));
  // Ids that do not exist share one allowance, so that they cannot crowd out those that do.
  const std::string key = request.client_address + " " + (principal ? principal->name : "");
  if (const int64_t wait = Throttle(key, !proven); wait > 0) {
    net::ServerReply reply =
        Denial(429, "slow_down", "too many logins have failed; wait and try again");
    reply.headers["Retry-After"] = std::to_string(wait);
    return reply;
  }
  if (!proven) return Denial(401, "invalid_client", "the client id or the secret is wrong");
  who = principal->name;
  // Whatever scope was asked for, the token has the principal's role.
  const Json body = {{"access_token", principals_.IssueToken(*principal, token_seconds_ * 1000)},
                     {"token_type", "bearer"},
                     {"expires_in", token_seconds_},
                     {"issued_token_type", "urn:ietf:params:oauth:token-type:access_token"}};
  return {.body = SerializeJson(body), .headers = {{"Cache-Control", "no-store"}}};
}

int64_t Login::Throttle(const std::string& key, bool failed) {
  const std::scoped_lock lock(mutex_);
  const int64_t now = runtime_.SteadyMs();
  const int64_t owed_ms = std::max(forgiven_at_ms_.Find(key).value_or(now), now) - now;
  const int64_t excess_ms = owed_ms - ((kFailuresInARow - 1) * kMsPerFailure);
  if (excess_ms > 0) return (excess_ms + 999) / 1000;
  if (failed) forgiven_at_ms_.Put(key, now + owed_ms + kMsPerFailure);
  return 0;
}

}  // namespace calve::server
